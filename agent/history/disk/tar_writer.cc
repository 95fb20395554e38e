#include "agent/history/disk/tar_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "absl/strings/str_cat.h"

namespace cristat::history {
namespace {

absl::Status ArchiveError(archive* tar) {
  return absl::UnavailableError(absl::StrCat("cannot write the archive: ",
                                             absl::NullSafeStringView(archive_error_string(tar))));
}

absl::Status AddToArchive(const Folder& folder, const std::string& name, const Descriptor& file,
                          archive* tar) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0) return folder.SystemError(name);
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_copy_stat(entry.get(), &status);
  archive_entry_set_pathname(entry.get(),
                             (std::filesystem::path(folder.path()) / name).relative_path().c_str());
  if (archive_write_header(tar, entry.get()) != ARCHIVE_OK) return ArchiveError(tar);
  std::string buffer(64 << 10, '\0');
  for (off_t left = status.st_size; left > 0;) {
    const ssize_t size = read(file.get(), buffer.data(), std::min<size_t>(buffer.size(), left));
    if (size < 0) return folder.SystemError(name);
    if (size == 0) break;  // The writer has taken back a failed write.
    if (archive_write_data(tar, buffer.data(), size) < 0) return ArchiveError(tar);
    left -= size;
  }
  // The pages would count toward the memory of the agent's pod.
  posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteTar(const Folder& folder, int output) {
  // The journal is opened first, since its blocks may move to a segment at any time.
  const Descriptor journal = folder.OpenToRead(kJournalName);
  if (!journal && errno != ENOENT) return folder.SystemError(kJournalName);
  const absl::StatusOr<Folder::Listing> listing = folder.List();
  if (!listing.ok()) return listing.status();
  if (!journal && listing->segments.empty()) {
    return absl::NotFoundError(absl::StrCat(folder.path(), " holds no recording"));
  }
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_write_new(), archive_write_free);
  if (archive_write_set_format_gnutar(tar.get()) != ARCHIVE_OK ||
      archive_write_open_fd(tar.get(), output) != ARCHIVE_OK) {
    return ArchiveError(tar.get());
  }
  absl::Status status =
      journal ? AddToArchive(folder, kJournalName, journal, tar.get()) : absl::OkStatus();
  for (const Segment& segment : listing->segments) {
    if (!status.ok()) break;
    const std::string name = segment.Name();
    if (const Descriptor file = folder.OpenToRead(name)) {
      status = AddToArchive(folder, name, file, tar.get());
    } else if (errno != ENOENT) {
      status = folder.SystemError(name);
    }
  }
  if (!status.ok()) return status;
  return archive_write_close(tar.get()) == ARCHIVE_OK ? status : ArchiveError(tar.get());
}

}  // namespace cristat::history
