#include "procfs/mounts.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/strip.h"

namespace cristat::procfs {
namespace {

// The kernel writes blanks, commas and backslashes as \ooo.
std::string Unescape(absl::string_view text) {
  const auto is_octal = [](char c) { return c >= '0' && c <= '7'; };
  std::string plain;
  plain.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const absl::string_view digits = text.substr(i + 1, 3);
    if (text[i] == '\\' && digits.size() == 3 &&
        std::all_of(digits.begin(), digits.end(), is_octal)) {
      plain.push_back(
          static_cast<char>((digits[0] - '0') * 64 + (digits[1] - '0') * 8 + (digits[2] - '0')));
      i += 3;
    } else {
      plain.push_back(text[i]);
    }
  }
  return plain;
}

// 50 1 8:1 / /mnt/a\040b rw shared:2 master:1 - ext4 /dev/sda1 rw
// Fields are split at single blanks, because the source may be empty.
std::optional<Mount> ParseMount(absl::string_view line) {
  const auto next = [&line] { return TakeUntil(line, ' '); };
  next();  // This skips the mount's ID.
  next();  // This skips the parent's ID.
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
  while (!text.empty()) {
    if (auto mount = ParseMount(TakeLine(text))) mounts.push_back(*std::move(mount));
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
