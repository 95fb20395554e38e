#include "procfs/mounts.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

// The kernel writes blanks, commas and backslashes as octal escapes, such as \040.
std::string Unescape(absl::string_view text) {
  std::string plain;
  return absl::CUnescape(text, &plain) ? plain : std::string{text};
}

// 50 1 8:1 / /mnt/a\040b rw shared:2 master:1 - ext4 /dev/sda1 rw
// Fields are split at single blanks, because the source may be empty.
std::optional<Mount> ParseMount(absl::string_view line) {
  const auto next = [&line] { return TakeUntil(line, ' '); };
  next();  // Mount ID.
  next();  // Parent ID.
  const auto device = ParseDeviceNumber(next());
  if (!device) return std::nullopt;
  Mount mount{.device = *device, .root = Unescape(next()), .mount_point = Unescape(next())};
  while (next() != "-") {
    if (line.empty()) return std::nullopt;
  }
  mount.type = Unescape(next());
  mount.source = Unescape(next());
  mount.super_options = std::string{line};
  if (mount.type.empty()) return std::nullopt;
  return mount;
}

}  // namespace

std::optional<std::string> Mount::Option(absl::string_view name) const {
  for (absl::string_view rest = super_options; !rest.empty();) {
    absl::string_view value = TakeUntil(rest, ',');
    if (TakeUntil(value, '=') == name) return Unescape(value);
  }
  return std::nullopt;
}

std::vector<Mount> ParseMounts(absl::string_view text) {
  std::vector<Mount> mounts;
  for (const absl::string_view line : Lines(text)) {
    if (auto mount = ParseMount(line)) mounts.push_back(*std::move(mount));
  }
  return mounts;
}

std::vector<Mount> ReadNodeMounts(FileReader& reader, const std::string& proc_root) {
  auto text = reader.Read(proc_root, "1/mountinfo");
  if (!text && (reader.gone() || errno == EACCES || errno == EPERM)) {
    text = reader.Read(proc_root, "self/mountinfo");
  }
  return ParseMounts(text.value_or(""));
}

const std::vector<Mount>& NodeMounts::Read(FileReader& reader) {
  // A change shows as POLLPRI. Only a file that cannot signal one is ready for POLLOUT.
  pollfd change{watched_.get(), POLLPRI | POLLOUT};
  if (watched_ && !mounts_.empty() && poll(&change, 1, 0) == 0) return mounts_;
  if (!watched_)
    watched_ = Descriptor(open((proc_root_ + "/1/mountinfo").c_str(), O_RDONLY | O_CLOEXEC));
  mounts_ = ReadNodeMounts(reader, proc_root_);
  return mounts_;
}

bool IsWithin(absl::string_view path, absl::string_view folder) {
  return absl::ConsumePrefix(&path, absl::StripSuffix(folder, "/")) &&
         (path.empty() || path.front() == '/');
}

}  // namespace cristat::procfs
