#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "procfs/descriptor.h"

namespace cristat::procfs {

// A cgroup's directory, whose files are read repeatedly. FileReader keeps it open after the first
// read, which saves a path lookup for each later one. From then on, a new directory of the same
// name counts as gone.
class KeptDirectory {
 public:
  std::string path;

 private:
  friend class FileReader;
  mutable Descriptor descriptor_;
  mutable DescriptorBudget::Permit permit_;
};

// A file that is read repeatedly, and that FileReader keeps open between reads. Cgroup names get
// reused, so it is bound to the first inode found under its name, and a later one counts as gone.
class KeptFile {
 public:
  enum Trait : uint8_t {
    kNone = 0,
    // A read may return short with more to come, so read until EOF. Other files take one pread.
    kManyRecords = 1,
    // Many kernels lack the file, so while it is missing only every 16th read looks for it.
    kOftenMissing = 2,
  };

  // `name` must outlive the object.
  explicit KeptFile(const char* name, Trait trait = kNone) : name_(name), trait_(trait) {}

  bool is_open() const { return static_cast<bool>(descriptor_); }

  // The next read opens it again, and still takes only the same file.
  void Close() {
    descriptor_ = {};
    permit_.reset();
  }

  // An open file that has been read holds a kernel buffer. With false, the file is reopened after
  // each read to free that buffer.
  void set_read_often(bool read_often) { read_often_ = read_often; }

 private:
  friend class FileReader;

  const char* name_;
  Trait trait_;
  bool read_often_ = true;
  uint8_t reads_to_skip_ = 0;
  bool gone_ = false;  // What FileReader::gone reports for a skipped read.
  Descriptor descriptor_;
  DescriptorBudget::Permit permit_;
  uint64_t inode_ = 0;
};

// How many errors there were, and the first one's message. A missing file is not an error.
struct Faults {
  uint64_t count = 0;
  std::string first;
};

// Reads the small text files of /proc and cgroupfs. Not thread-safe: each thread has its own.
//
// Read returns the whole text, which is valid until the next read, or nullopt on failure. After a
// failure, gone() tells a missing file from an error. Errors add up until TakeFaults.
class FileReader {
 public:
  enum class KeepOpen { kDirectories, kFilesAndDirectories };

  // KeptFiles and KeptDirectories stay open while `budget` lasts. With none, nothing stays open.
  explicit FileReader(DescriptorBudget* budget = nullptr,
                      KeepOpen keep_open = KeepOpen::kFilesAndDirectories)
      : budget_(budget), keep_open_(keep_open) {}

  std::optional<absl::string_view> Read(absl::string_view directory, absl::string_view name);
  std::optional<absl::string_view> Read(const KeptDirectory& directory, absl::string_view name);
  std::optional<absl::string_view> Read(absl::string_view directory, KeptFile& file);
  std::optional<absl::string_view> Read(const KeptDirectory& directory, KeptFile& file);

  // Reads a file below an open directory. It must be one that the kernel prints in one piece.
  std::optional<absl::string_view> ReadShort(const Descriptor& directory, absl::string_view name);

  // Reads a file and returns `parser(text)`, an optional. Text that the parser rejects is a fault.
  template <typename Directory, typename File, typename Parser>
  auto Parse(const Directory& directory, File&& file, Parser parser) {
    const std::optional<absl::string_view> text = Read(directory, file);
    decltype(parser(*text)) value;
    if (text && !(value = parser(*text)))
      AddFault(Path(PathOf(directory), NameOf(file)), "empty or malformed");
    return value;
  }

  // Returns whether a cgroup has cgroups in it.
  static bool HasSubdirectories(const KeptDirectory& directory);

  // The names of the directories in `path`, sorted. One that cannot be listed is a fault.
  std::vector<std::string> Subdirectories(const std::string& path);

  // Whether the last read failed because the file is missing or has been replaced.
  bool gone() const { return gone_; }

  // Whether any read so far has failed for lack of descriptors or memory, and may succeed later.
  bool hit_resource_limit() const { return hit_resource_limit_; }

  void AddFault(absl::string_view subject, absl::string_view cause);
  uint64_t fault_count() const { return faults_.count; }
  Faults TakeFaults() { return std::exchange(faults_, {}); }

 private:
  static absl::string_view NameOf(const KeptFile& file) { return file.name_; }
  static absl::string_view NameOf(absl::string_view name) { return name; }
  static absl::string_view PathOf(const KeptDirectory& directory) { return directory.path; }
  static absl::string_view PathOf(absl::string_view path) { return path; }

  // Opens relative to `parent` if that is open, and otherwise by the path `directory`.
  Descriptor Open(const Descriptor& parent, absl::string_view directory, absl::string_view name);
  std::optional<absl::string_view> Read(const Descriptor& parent, absl::string_view directory,
                                        KeptFile& file);
  void Keep(const KeptDirectory& directory);
  const char* Path(absl::string_view directory, absl::string_view name);
  // A read of fewer than `full_read` bytes is taken for the last.
  std::optional<absl::string_view> ReadAll(int fd, size_t full_read);
  std::nullopt_t Fail(absl::string_view directory, absl::string_view name, int error);

  DescriptorBudget* budget_;
  KeepOpen keep_open_;
  std::vector<char> buffer_ = std::vector<char>(8192);
  std::string path_;
  bool gone_ = false;
  bool hit_resource_limit_ = false;
  Faults faults_;
};

struct DirectoryEntry {
  const char* name;
  bool is_directory;
};

using EntryVisitor = absl::FunctionRef<void(int fd, DirectoryEntry entry)>;

// Visits everything in a directory but "." and "..", without examining the entries themselves:
// one of them may be a hung mount. `fd` is the open directory. False if it cannot be listed.
bool ListDirectory(const std::string& path, EntryVisitor visit);

// Like ListDirectory, for the next hundred or so entries of an open directory.
enum class Listed { kMore, kEnd, kFailed };
Listed ListSome(const Descriptor& directory, EntryVisitor visit);

// Returns whether a cgroup has cgroups in it. This takes one system call and no descriptor.
bool HasSubdirectories(const std::string& path);

bool Exists(const std::string& path);

}  // namespace cristat::procfs
