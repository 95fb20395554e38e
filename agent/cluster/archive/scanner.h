#pragma once

#include <map>

#include "agent/cluster/archive/catalog.h"
#include "agent/cluster/archive/volume.h"

namespace cristat::cluster::archive {

// Reports Problem::kArchive if the status is an error, and returns whether it is OK.
bool ReportIfFailed(const absl::Status& status);

// Keeps the Catalog in step with the volume, to which other replicas write too. Reads the index of
// each file once, newest first. The FileWriter calls it, on its thread.
class Scanner {
 public:
  Scanner(Volume& volume, Catalog& catalog) : volume_(volume), catalog_(catalog) {}

  // Finds the folders, and queues those that are new or may have changed. Returns false if the
  // volume cannot be listed.
  bool ListFolders(WallTime now);

  // Reads queued folders for about a second, and at least the newest.
  void ReadFolders(WallTime now);

 private:
  struct Folder {
    bool is_queued = true;
    bool is_known = false;  // The catalog has all that it held when it was last read.
    bool has_failed = false;
  };

  void ReadFolder(WallTime hour, WallTime now);

  // Returns false if it is worth another try.
  bool ReadFile(const FileName& name, WallTime now);

  void Forget(const std::vector<FileName>& names);

  Volume& volume_;
  Catalog& catalog_;
  std::map<WallTime, Folder, std::greater<>> folders_;  // By hour, newest first.
  bool has_listed_ = false;
  size_t turn_ = 0;
};

}  // namespace cristat::cluster::archive
