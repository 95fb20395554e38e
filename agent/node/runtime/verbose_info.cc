#include "agent/node/runtime/verbose_info.h"

#include <rapidjson/document.h>
#include <rapidjson/pointer.h>

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace cristat::runtime {
namespace {

uint64_t Number(const rapidjson::Value& document, const char* pointer) {
  const rapidjson::Value* value = rapidjson::Pointer(pointer).Get(document);
  return value != nullptr && value->IsUint64() ? value->GetUint64() : 0;
}

// Returns the string at a JSON pointer, or "".
std::string Text(const rapidjson::Value& document, const char* pointer) {
  const rapidjson::Value* value = rapidjson::Pointer(pointer).Get(document);
  return value != nullptr && value->IsString() ? value->GetString() : "";
}

// With any other shim of containerd, the node's cgroups may not tell what a container uses.
bool IsPlainShim(absl::string_view type) {
  return type.empty() || absl::StartsWith(type, "io.containerd.runc.") ||
         type == "io.containerd.runtime.v1.linux";
}

// Returns the pod's cgroup, given a container's. CRI-O also names it in an annotation, but a pod's
// author can overwrite that.
std::string ParentIn(const std::string& cgroup) {
  const bool is_path = cgroup.starts_with('/');  // Otherwise "slice:prefix:name".
  return cgroup.substr(0, is_path ? cgroup.rfind('/') : cgroup.find(':'));
}

}  // namespace

bool NamesIsolatingRuntime(absl::string_view name) {
  constexpr std::array<absl::string_view, 5> kMarks = {"kata", "runsc", "gvisor", "krun",
                                                       "firecracker"};
  return std::ranges::any_of(kMarks,
                             [name](absl::string_view m) { return absl::StrContains(name, m); });
}

std::string FullImageName(absl::string_view name) {
  if (name.empty() || absl::StartsWith(name, "sha256:")) return std::string{name};
  const absl::string_view digest = name.substr(std::min(name.find('@'), name.size()));
  name.remove_suffix(digest.size());
  const size_t colon = name.find(':', name.rfind('/') + 1);
  const absl::string_view tag = colon == name.npos ? ":latest" : name.substr(colon);
  name = name.substr(0, colon);

  absl::string_view registry = name.substr(0, name.find('/'));
  if (registry != name && (registry.find_first_of(".:") != name.npos || registry == "localhost")) {
    name.remove_prefix(registry.size() + 1);
  } else {
    registry = "docker.io";
  }
  const bool is_official = registry == "docker.io" && !absl::StrContains(name, '/');
  return absl::StrCat(registry, is_official ? "/library/" : "/", name,
                      digest.empty() ? tag : digest);
}

VerboseInfo ParseVerboseInfo(absl::string_view json) {
  rapidjson::Document document;
  if (document.Parse<rapidjson::kParseIterativeFlag>(json.data(), json.size()).HasParseError()) {
    return {};
  }
  VerboseInfo info;
  info.pid = Number(document, "/pid");
  info.cpu_shares = Number(document, "/runtimeSpec/linux/resources/cpu/shares");
  const bool is_containerd = rapidjson::Pointer("/config").Get(document) != nullptr;
  info.cgroup = Text(document, "/runtimeSpec/linux/cgroupsPath");
  info.pod_cgroup =
      is_containerd ? Text(document, "/config/linux/cgroup_parent") : ParentIn(info.cgroup);
  info.root_filesystem = Text(document, "/runtimeSpec/root/path");
  info.image = Text(document, "/image");
  // The name in containerd's status is looked up anew each time, so it changes when a tag moves.
  if (info.image.empty() && is_containerd) {
    info.image =
        FullImageName(Text(document, "/runtimeSpec/annotations/io.kubernetes.cri.image-name"));
  }
  info.log_folder = Text(document, "/config/log_directory");
  const auto is_isolating = [&](const char* pointer) {
    return NamesIsolatingRuntime(Text(document, pointer));
  };
  info.isolated = !IsPlainShim(Text(document, "/runtimeType")) ||
                  is_isolating("/runtimeOptions/binary_name") ||
                  is_isolating("/runtimeOptions/BinaryName") ||
                  (!is_containerd &&
                   is_isolating("/runtimeSpec/annotations/io.kubernetes.cri-o.RuntimeHandler"));
  return info;
}

}  // namespace cristat::runtime
