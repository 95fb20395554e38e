#include "procfs/file_reader.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace cristat::procfs {
namespace {

// Far above the mount table or process list of the largest node.
constexpr size_t kMaxFileBytes = 64 << 20;
constexpr uint8_t kReadsBetweenRetries = 15;
// A directory has two links, and one more for each directory in it.
constexpr nlink_t kLinksOfLeaf = 2;

// The kernel fills a page with whole records for each read, and so may stop short of the end. A
// cgroup's records are short, so half a page or less is all that it has.
constexpr size_t kUntilEmpty = 1;
constexpr size_t kUntilHalfPage = 2048;
constexpr size_t kUntilShort = std::numeric_limits<size_t>::max();

// A removed cgroup gives ENODEV, an ended process ESRCH or EINVAL.
bool MeansGone(int error) {
  return error == ENOENT || error == ENODEV || error == ESRCH || error == EINVAL;
}

// Some filesystems, such as an old XFS, leave the type out of their listings.
bool IsDirectory(int directory, const dirent64& entry) {
  if (entry.d_type != DT_UNKNOWN) return entry.d_type == DT_DIR;
  struct statx status {};
  return statx(directory, entry.d_name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
               STATX_TYPE, &status) == 0 &&
         S_ISDIR(status.stx_mode);
}

}  // namespace

std::optional<absl::string_view> FileReader::Read(absl::string_view directory,
                                                  absl::string_view name) {
  const Descriptor file = Open({}, directory, name);
  const auto text = file ? ReadAll(file.get(), kUntilEmpty) : std::nullopt;
  return text ? text : Fail(directory, name, errno);
}

std::optional<absl::string_view> FileReader::Read(const KeptDirectory& directory,
                                                  absl::string_view name) {
  const Descriptor file = Open(directory.descriptor_, directory.path, name);
  const auto text = file ? ReadAll(file.get(), kUntilHalfPage) : std::nullopt;
  if (!text) return Fail(directory.path, name, errno);
  Keep(directory);
  return text;
}

std::optional<absl::string_view> FileReader::ReadShort(const Descriptor& directory,
                                                       absl::string_view name) {
  const Descriptor file = Open(directory, "", name);
  const auto text = file ? ReadAll(file.get(), kUntilShort) : std::nullopt;
  return text ? text : Fail("a process", name, errno);
}

std::optional<absl::string_view> FileReader::Read(absl::string_view directory, KeptFile& file) {
  return Read({}, directory, file);
}

std::optional<absl::string_view> FileReader::Read(const KeptDirectory& directory, KeptFile& file) {
  const auto text = Read(directory.descriptor_, directory.path, file);
  if (text && !(file.is_open() && file.read_often_)) Keep(directory);
  return text;
}

std::optional<absl::string_view> FileReader::Read(const Descriptor& parent,
                                                  absl::string_view directory, KeptFile& file) {
  if (file.reads_to_skip_ > 0) {
    --file.reads_to_skip_;
    gone_ = file.gone_;
    return std::nullopt;
  }
  const auto fail = [&](int error) {
    file.Close();
    const bool missing = error == ENOENT || error == EOPNOTSUPP;
    if (missing && file.trait_ == KeptFile::kOftenMissing) {
      file.reads_to_skip_ = kReadsBetweenRetries;
      file.gone_ = MeansGone(error);
    }
    return Fail(directory, file.name_, error);
  };
  if (!file.descriptor_) {
    file.descriptor_ = Open(parent, directory, file.name_);
    struct stat status {};
    if (!file.descriptor_ || fstat(file.descriptor_.get(), &status) != 0) return fail(errno);
    if (file.inode_ != 0 && file.inode_ != status.st_ino) return fail(ENODEV);
    file.inode_ = status.st_ino;
    const bool may_keep = budget_ != nullptr && keep_open_ == KeepOpen::kFilesAndDirectories;
    if (may_keep) file.permit_ = budget_->TryAcquire();
  }
  const auto text = ReadAll(file.descriptor_.get(),
                            file.trait_ == KeptFile::kManyRecords ? kUntilEmpty : kUntilShort);
  if (!text) return fail(errno);
  if (!file.permit_) {
    file.descriptor_ = {};
  } else if (!file.read_often_) {
    // The kernel gives a file its buffer at the first read, so an unread one costs little. Opening
    // it now keeps the next read safe from a shortage of descriptors.
    Descriptor unread = Open(parent, directory, file.name_);
    struct stat status {};
    if (unread && fstat(unread.get(), &status) == 0 && status.st_ino == file.inode_)
      file.descriptor_ = std::move(unread);
  }
  return text;
}

Descriptor FileReader::Open(const Descriptor& parent, absl::string_view directory,
                            absl::string_view name) {
  if (!parent) return Descriptor(open(Path(directory, name), O_RDONLY | O_CLOEXEC));
  path_.assign(name.data(), name.size());
  return Descriptor(openat(parent.get(), path_.c_str(), O_RDONLY | O_CLOEXEC));
}

void FileReader::Keep(const KeptDirectory& directory) {
  if (directory.descriptor_ || budget_ == nullptr) return;
  directory.permit_ = budget_->TryAcquireLowPriority();
  if (!directory.permit_) return;
  directory.descriptor_ = Descriptor(open(directory.path.c_str(), O_PATH | O_CLOEXEC));
  if (!directory.descriptor_) directory.permit_.reset();
}

bool FileReader::HasSubdirectories(const KeptDirectory& directory) {
  if (!directory.descriptor_) return procfs::HasSubdirectories(directory.path);
  struct stat status {};
  return fstat(directory.descriptor_.get(), &status) == 0 && status.st_nlink != kLinksOfLeaf;
}

const char* FileReader::Path(absl::string_view directory, absl::string_view name) {
  path_.clear();
  absl::StrAppend(&path_, directory, "/", name);
  return path_.c_str();
}

std::optional<absl::string_view> FileReader::ReadAll(int fd, size_t full_read) {
  size_t size = 0;
  while (true) {
    const ssize_t count =
        pread(fd, buffer_.data() + size, buffer_.size() - size, static_cast<off_t>(size));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return std::nullopt;
    size += count;
    if (size < buffer_.size()) {
      if (static_cast<size_t>(count) < full_read) break;
    } else if (size < kMaxFileBytes) {
      buffer_.resize(size * 2);
    } else {
      errno = EFBIG;
      return std::nullopt;
    }
  }
  gone_ = false;
  return absl::string_view(buffer_.data(), size);
}

std::nullopt_t FileReader::Fail(absl::string_view directory, absl::string_view name, int error) {
  gone_ = MeansGone(error);
  hit_resource_limit_ |= error == EMFILE || error == ENFILE || error == ENOMEM;
  // EOPNOTSUPP is how a kernel with pressure accounting switched off says so.
  if (!gone_ && error != EOPNOTSUPP) {
    AddFault(Path(directory, name), std::generic_category().message(error));
  }
  return std::nullopt;
}

void FileReader::AddFault(absl::string_view subject, absl::string_view cause) {
  if (faults_.count++ == 0) faults_.first = absl::StrCat(subject, ": ", cause);
}

bool ListDirectory(const std::string& path, EntryVisitor visit) {
  const Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return false;
  Listed listed = Listed::kMore;
  while (listed == Listed::kMore) listed = ListSome(directory, visit);
  return listed == Listed::kEnd;
}

Listed ListSome(const Descriptor& directory, EntryVisitor visit) {
  alignas(dirent64) char batch[3072];
  const ssize_t size = getdents64(directory.get(), batch, sizeof batch);
  if (size <= 0) return size == 0 ? Listed::kEnd : Listed::kFailed;
  for (ssize_t at = 0; at < size;) {
    const auto* entry = reinterpret_cast<const dirent64*>(batch + at);
    at += entry->d_reclen;
    const absl::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    visit(directory.get(), {entry->d_name, IsDirectory(directory.get(), *entry)});
  }
  return Listed::kMore;
}

std::vector<std::string> FileReader::Subdirectories(const std::string& path) {
  std::vector<std::string> names;
  const bool listed = ListDirectory(path, [&](int /*fd*/, DirectoryEntry entry) {
    if (entry.is_directory) names.emplace_back(entry.name);
  });
  gone_ = false;
  if (!listed) Fail(path, "", errno);
  std::sort(names.begin(), names.end());
  return names;
}

bool HasSubdirectories(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && status.st_nlink != kLinksOfLeaf;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace cristat::procfs
