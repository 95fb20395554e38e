#include "agent/net/credential.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace cristat::net {
namespace {

constexpr size_t kMaxBytes = 1 << 20;

absl::Status CannotRead(const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return absl::FailedPreconditionError(absl::StrCat("cannot read ", path, ": ", cause));
}

}  // namespace

absl::StatusOr<std::string> Credential::Read() const {
  if (path.empty()) return text;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return CannotRead(path);
  std::string content;
  std::array<char, 4096> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    content.append(block.data(), size);
    if (content.size() > kMaxBytes) {
      return absl::InvalidArgumentError(absl::StrCat(path, " is larger than 1 MiB"));
    }
  }
  if (std::ferror(file.get()) != 0) return CannotRead(path);
  if (content.empty()) return absl::InvalidArgumentError(absl::StrCat(path, " is empty"));
  return content;
}

}  // namespace cristat::net
