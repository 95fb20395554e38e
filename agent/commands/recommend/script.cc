#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "agent/base/json_writer.h"
#include "agent/base/text.h"
#include "agent/commands/recommend/formats.h"
#include "agent/commands/table/report.h"

namespace cristat::recommend {
namespace {

constexpr absl::string_view kPreamble = R"(#!/bin/sh
# Advice from cristat recommend. Each patch restarts its workload's pods.
# This script's arguments, such as --dry-run=server, are passed on to kubectl patch.
status=0
)";

// A patch by JSON path needs the entry's index, which moves when a controller writes the status.
constexpr absl::string_view kDisown = R"(
# A patch comes to own what it changes, and the next server-side apply would be refused for that.
# This removes the patch's entry from managedFields.
disown_fields() {
  entry='[{{range $i, $e := .metadata.managedFields}}{{if eq $e.manager "cristat-advice"}}
    {"op": "test", "path": "/metadata/managedFields/{{$i}}/manager", "value": "cristat-advice"},
    {"op": "remove", "path": "/metadata/managedFields/{{$i}}"}{{end}}{{end}}]'
  for _ in 1 2 3 4 5 6 7 8; do
    removal=$(kubectl patch "$@" --type=json -p '[]' -o go-template="$entry") || return
    said=$(kubectl patch "$@" --type=json -p "$removal" 2>&1) && return
  done
  echo "$said" >&2
  return 1
}
)";

void WritePatchOf(const advice::ContainerAdvice& container, JsonWriter& json) {
  json.Text("name", container.key.container);
  json.Object("resources", [&] {
    for (const auto amount : {&advice::Amounts::request, &advice::Amounts::limit}) {
      if (!(container.cpu.patch.*amount) && !(container.memory.patch.*amount)) continue;
      json.Object(amount == &advice::Amounts::request ? "requests" : "limits", [&] {
        for (const objects::Resource resource : objects::kResources) {
          const Value value = container.Of(resource).patch.*amount;
          if (value) json.Text(NameOf(resource), Quantity(resource, *value));
        }
      });
    }
  });
}

void WriteAlong(std::span<const char* const> path,
                const std::vector<const advice::ContainerAdvice*>& containers, JsonWriter& json) {
  if (!path.empty()) {
    json.Object(path.front(), [&] { WriteAlong(path.subspan(1), containers, json); });
    return;
  }
  for (const bool is_main : {false, true}) {
    const auto belongs = [&](const advice::ContainerAdvice* container) {
      return (container->in_template->role == objects::Container::Role::kMain) == is_main;
    };
    if (std::ranges::none_of(containers, belongs)) continue;
    json.Array(is_main ? "containers" : "initContainers", [&] {
      for (const advice::ContainerAdvice* container : containers) {
        if (belongs(container)) json.Object("", [&] { WritePatchOf(*container, json); });
      }
    });
  }
}

// The API server refuses this strategic merge patch as a whole if the UID is another, as in another
// cluster, or if a container is gone, since the patch would add one without an image.
std::string Command(std::vector<const advice::ContainerAdvice*> containers,
                    const std::string& flags) {
  // A patch that lists containers in another order moves them.
  std::ranges::sort(containers, {}, &advice::ContainerAdvice::position);
  const advice::ContainerAdvice& first = *containers.front();
  std::string patch = table::JsonLine([&](JsonWriter& json) {
    json.Object("metadata", [&] { json.Text("uid", first.workload_uid); });
    WriteAlong(objects::PathToPodSpec(first.key.kind), containers, json);
  });
  patch.pop_back();
  const auto* kind =
      std::ranges::find(objects::kTemplatedKinds, first.key.kind, &objects::TemplatedKind::kind);
  // With its group, the kind cannot be taken for a custom resource of the same name.
  const absl::string_view version = kind->api_version;
  const std::string target = absl::StrCat(
      flags, "-n ", ShellWord(first.key.namespace_name), " ",
      ShellWord(absl::StrCat(absl::AsciiStrToLower(first.key.kind), ".",
                             version.substr(0, version.find('/')), "/", first.key.workload)),
      R"( "$@")");
  return absl::StrCat("kubectl patch ", target, " --field-manager=cristat-advice \\\n  -p ",
                      ShellWord(patch), " &&\n  disown_fields ", target, " || status=1\n");
}

}  // namespace

std::string AsScript(const advice::Report& report, const std::vector<std::string>& kubectl_flags,
                     const std::vector<std::string>& secret_flags) {
  std::string flags;
  for (const std::string& flag : kubectl_flags) flags += ShellWord(flag) + " ";
  struct Section {
    std::string notes;
    std::vector<const advice::ContainerAdvice*> patched;
  };
  std::map<objects::WorkloadKey, Section> sections;
  bool has_patch = false;
  for (const advice::ContainerAdvice& container : report.containers) {
    const ProfileKey& key = container.key;
    Section& section = sections[{key.namespace_name, key.kind, key.workload}];
    section.notes += NotesOn(container, /*is_for_patch=*/true);
    if (!container.HasPatch() || !container.managed_by.empty()) continue;
    section.patched.push_back(&container);
    has_patch = true;
  }
  std::string script = absl::StrCat(kPreamble, NotesOnGaps(report), has_patch ? kDisown : "");
  for (const std::string& flag : secret_flags) {
    absl::StrAppend(&script, R"(case " $*" in *" )", flag,
                    R"("*) ;; *) echo "give this script the same )", flag,
                    R"( as the advice" >&2; exit 2 ;; esac)", "\n");
  }
  for (const auto& [key, section] : sections) {
    if (!section.notes.empty()) script += "\n" + section.notes;
    if (!section.patched.empty()) script += Command(section.patched, flags);
  }
  return script + "\nexit $status\n";
}

}  // namespace cristat::recommend
