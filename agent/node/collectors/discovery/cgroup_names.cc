#include "agent/node/collectors/discovery/cgroup_names.h"

#include <rapidjson/document.h>
#include <rapidjson/pointer.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/text.h"
#include "agent/model/inventory.h"
#include "cgroups/paths.h"
#include "procfs/process.h"

namespace cristat {
namespace {

constexpr size_t kShortIdLength = 12;
// Any user can run a conmon, and what it is given goes into each scrape and into the recording.
constexpr size_t kMaxContainerNameBytes = 253;

class JsonFile {
 public:
  JsonFile(procfs::FileReader& reader, const std::string& folder, const char* name) {
    const absl::string_view text = reader.Read(folder, name).value_or("");
    document_.Parse<rapidjson::kParseIterativeFlag>(text.data(), text.size());
  }

  std::string Text(const char* pointer) const {
    const rapidjson::Value* value = rapidjson::Pointer(pointer).Get(document_);
    return value != nullptr && value->IsString() ? ValidUtf8(value->GetString()) : "";
  }

 private:
  rapidjson::Document document_;
};

// Only root may read Docker's records.
CgroupName OfDocker(procfs::FileReader& reader, const Host& host, absl::string_view id) {
  std::string root =
      JsonFile(reader, host.LocalPath("/etc/docker"), "daemon.json").Text("/data-root");
  if (root.empty()) root = "/var/lib/docker";
  const JsonFile record(reader, host.LocalPath(absl::StrCat(root, "/containers/", id)),
                        "config.v2.json");
  return {{"Docker", std::string{absl::StripPrefix(record.Text("/Name"), "/")}},
          "",
          record.Text("/Config/Image")};
}

// Podman gives the name to conmon, which is the parent of the container's first process. That holds
// for any user's containers, wherever they are stored.
CgroupName OfPodman(procfs::FileReader& reader, const Host& host, absl::string_view id,
                    uint64_t pid) {
  constexpr int kMaxAncestors = 32;
  for (int i = 0; i < kMaxAncestors && pid > 1; ++i) {
    const std::string process = absl::StrCat(host.proc_root, "/", pid);
    const auto stat = procfs::ParseProcessStat(reader.Read(process, "stat").value_or(""));
    if (!stat) break;
    pid = stat->parent;
    // Reading the command line of a process that is stuck in the kernel can block.
    if (stat->name != "conmon" || stat->state == 'D') continue;
    const std::vector<absl::string_view> words =
        absl::StrSplit(reader.Read(process, "cmdline").value_or(""), '\0');
    const auto value_of = [&words](absl::string_view flag) {
      const auto found = std::ranges::find(words, flag);
      return words.end() - found > 1 ? found[1] : "";
    };
    if (value_of("-c") == id) return {{"Podman", ValidUtf8(value_of("-n"))}};
  }
  return {{"Podman", ""}};
}

// Returns nothing unless this part of a path is a container's, under either cgroup driver.
CgroupName OfContainer(procfs::FileReader& reader, const Host& host, absl::string_view parent,
                       absl::string_view part, uint64_t pid) {
  const absl::string_view id = cgroups::ContainerIdIn(part);
  if (id.empty()) return {};
  const absl::string_view prefix = part.substr(0, part.find(id));
  CgroupName name;
  if (prefix == "docker-" || (prefix.empty() && parent == "docker")) {
    name = OfDocker(reader, host, id);
  } else if (prefix == "libpod-" || prefix == "libpod-payload-") {
    name = OfPodman(reader, host, id, pid);
  } else {
    return {};
  }
  if (name.workload.name.empty() || name.workload.name.size() > kMaxContainerNameBytes) {
    name.workload.name = std::string{id.substr(0, kShortIdLength)};
  }
  return name;
}

bool IsUnit(absl::string_view part) {
  return std::ranges::any_of(std::array{".service", ".scope", ".socket", ".mount", ".swap"},
                             [part](const char* type) { return absl::EndsWith(part, type); });
}

}  // namespace

// A slice only groups units, so it is left out. A unit within another keeps the outer one's name
// before its own, because each user may have a dbus.service.
CgroupName NameCgroup(procfs::FileReader& reader, const Host& host, absl::string_view cgroup,
                      uint64_t pid) {
  CgroupName name;
  std::vector<std::string> kept;
  bool is_in_container = false;
  absl::string_view parent;
  for (const absl::string_view part : absl::StrSplit(cgroup, '/', absl::SkipEmpty())) {
    CgroupName container =
        is_in_container ? CgroupName() : OfContainer(reader, host, parent, part, pid);
    parent = part;
    if (!container.workload.kind.empty()) {
      name = std::move(container);
      kept = {name.workload.name};
      is_in_container = true;
    } else if (IsUnit(part) && !is_in_container) {
      kept.push_back(ValidUtf8(part));
      name.workload = {"Unit", absl::StrJoin(kept, "/")};
    } else if (!kept.empty() && !absl::EndsWith(part, ".slice")) {
      kept.push_back(ValidUtf8(part));
    }
  }
  // crun keeps a container's processes one level down, and nobody thinks of that as another thing.
  if (is_in_container && kept.size() == 2 && kept.back() == kCrunChild) kept.pop_back();
  name.display_name = absl::StrJoin(kept, "/");
  return name;
}

}  // namespace cristat
