#include "agent/commands/remote/kubectl_flags.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace cristat::remote {
namespace {

bool IsSecret(const std::string& name) { return name == "token" || name == "password"; }

}  // namespace

std::vector<std::string> KubectlFlags::Arguments() const {
  std::vector<std::string> arguments;
  if (!kubeconfig.empty()) arguments.push_back("--kubeconfig=" + kubeconfig);
  if (!context.empty()) arguments.push_back("--context=" + context);
  for (const auto& [name, given] : values) {
    for (const std::string& value : given)
      arguments.push_back(absl::StrCat("--", name, "=", value));
  }
  for (const auto& [name, is_on] : switches) {
    if (is_on) arguments.push_back(absl::StrCat("--", name, "=true"));
  }
  return arguments;
}

std::vector<std::string> KubectlFlags::PublicArguments() const {
  KubectlFlags shown = *this;
  std::erase_if(shown.values, [](const auto& flag) { return IsSecret(flag.first); });
  return shown.Arguments();
}

std::vector<std::string> KubectlFlags::SecretFlags() const {
  std::vector<std::string> flags;
  for (const auto& [name, given] : values) {
    if (IsSecret(name) && !given.empty()) flags.push_back("--" + name);
  }
  return flags;
}

std::string KubectlFlags::Redact(std::string text) const {
  for (const auto& [name, given] : values) {
    if (!IsSecret(name)) continue;
    for (const std::string& secret : given) absl::StrReplaceAll({{secret, "REDACTED"}}, &text);
  }
  return text;
}

}  // namespace cristat::remote
