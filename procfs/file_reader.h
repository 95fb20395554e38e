#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "procfs/descriptor.h"

namespace cristat::procfs {

// This is a directory whose files are read again and again. Once one of them has been read, the
// directory stays open, which saves walking its path and costs little memory. From then on a later
// directory of the same name counts as gone.
class KeptDirectory {
 public:
  std::string path;

 private:
  friend class FileReader;
  mutable Descriptor descriptor_;
  mutable DescriptorBudget::Share share_;
};

// This is a file that is read again and again. It is bound to the first inode found under its name:
// names get reused, and a later file of that name counts as gone.
class KeptFile {
 public:
  enum Trait : uint8_t {
    kNone = 0,
    // The kernel may stop a read short with more to come. Other files take one system call.
    kManyRecords = 1,
    // Many kernels lack it, so while it is missing it is only looked for now and then.
    kOftenMissing = 2,
  };

  // `name` must outlive the object.
  explicit KeptFile(const char* name, Trait trait = kNone) : name_(name), trait_(trait) {}

  const char* name() const { return name_; }
  bool is_open() const { return static_cast<bool>(descriptor_); }

  // Says whether the kernel's buffer for the file is worth keeping, which is the default.
  void set_read_often(bool read_often) { read_often_ = read_often; }

 private:
  friend class FileReader;

  const char* name_;
  Trait trait_;
  bool read_often_ = true;
  uint8_t reads_to_skip_ = 0;
  bool gone_ = false;  // The skipped reads give this answer.
  Descriptor descriptor_;
  DescriptorBudget::Share share_;
  uint64_t inode_ = 0;
};

// Counts what went wrong, other than files that are simply not there.
struct Faults {
  uint64_t count = 0;
  std::string first;

  void Add(absl::string_view subject, absl::string_view cause);
  void Add(const Faults& other);
};

// Reads kernel files into one reused buffer: the text is valid until the next read.
// One per thread.
class FileReader {
 public:
  enum class Keeps { kDirectories, kFilesAndDirectories };

  // What is kept stays open as far as `budget` reaches. Without one, every read opens and closes.
  explicit FileReader(DescriptorBudget* budget = nullptr, Keeps keeps = Keeps::kFilesAndDirectories)
      : budget_(budget), keeps_(keeps) {}

  std::optional<absl::string_view> Read(absl::string_view directory, absl::string_view name);
  std::optional<absl::string_view> Read(const KeptDirectory& directory, absl::string_view name);
  std::optional<absl::string_view> Read(absl::string_view directory, KeptFile& file);
  std::optional<absl::string_view> Read(const KeptDirectory& directory, KeptFile& file);

  // Reads and parses. Text that the parser rejects is a fault.
  template <typename Directory, typename File, typename Parser>
  auto Parse(const Directory& directory, File&& file, Parser parser) {
    const std::optional<absl::string_view> text = Read(directory, file);
    decltype(parser(*text)) value;
    if (text && !(value = parser(*text))) ReportMalformed(PathOf(directory), NameOf(file));
    return value;
  }

  // Returns whether a cgroup has cgroups in it.
  static bool HasSubdirectories(const KeptDirectory& directory);

  // The names of the directories in `path`, sorted. One that cannot be listed is a fault.
  std::vector<std::string> Subdirectories(const std::string& path);

  // Returns whether the last read failed because the file is not there, or no longer the same file.
  bool gone() const { return gone_; }

  // Returns whether any read has failed for lack of descriptors or memory, and so may succeed
  // later.
  bool ran_short() const { return ran_short_; }

  void AddFault(absl::string_view subject, absl::string_view cause) { faults_.Add(subject, cause); }
  uint64_t fault_count() const { return faults_.count; }
  Faults TakeFaults() { return std::exchange(faults_, {}); }

 private:
  static absl::string_view NameOf(const KeptFile& file) { return file.name(); }
  static absl::string_view NameOf(absl::string_view name) { return name; }
  static absl::string_view PathOf(const KeptDirectory& directory) { return directory.path; }
  static absl::string_view PathOf(absl::string_view path) { return path; }

  // `parent` is the open directory, if there is one.
  Descriptor Open(const Descriptor& parent, absl::string_view directory, absl::string_view name);
  std::optional<absl::string_view> Read(const Descriptor& parent, absl::string_view directory,
                                        KeptFile& file);
  void Keep(const KeptDirectory& directory);
  const char* Path(absl::string_view directory, absl::string_view name);
  std::optional<absl::string_view> ReadAll(int fd, bool many_records);
  std::nullopt_t Fail(absl::string_view directory, absl::string_view name, int error);
  void ReportMalformed(absl::string_view directory, absl::string_view name);

  DescriptorBudget* budget_;
  Keeps keeps_;
  std::vector<char> buffer_ = std::vector<char>(8192);
  std::string path_;
  bool gone_ = false;
  bool ran_short_ = false;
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

// Does the same for about the next hundred entries of an open directory.
enum class Listed { kMore, kEnd, kFailed };
Listed ListSome(const Descriptor& directory, EntryVisitor visit);

// Returns whether a cgroup has cgroups in it. This takes one system call and no descriptor.
bool HasSubdirectories(const std::string& path);

bool Exists(const std::string& path);

}  // namespace cristat::procfs
