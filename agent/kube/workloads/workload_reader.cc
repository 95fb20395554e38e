#include "agent/kube/workloads/workload_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "agent/base/text.h"
#include "agent/base/units.h"
#include "agent/kube/workloads/managers.h"

namespace cristat::objects {
namespace {

using kube::Elements;
using kube::Json;
using kube::Member;
using kube::Text;
using objects::Container;
using objects::kResources;
using objects::Resource;

// Signs of a JVM, Node.js, .NET or a tuned Go runtime. Each sizes its heap by the memory limit or
// by a flag, so a lower limit either starves the heap or lies below what the heap may grow to.
constexpr absl::string_view kHeapSigns[] = {
    "java",         "jvm",    "jdk",    "temurin",   "-Xmx", "MaxRAM", "max-old-space-size",
    "NODE_OPTIONS", "dotnet", "aspnet", "GOMEMLIMIT"};

uint64_t CountOr(const Json& value, uint64_t absent) {
  return value.IsUint64() ? value.GetUint64() : absent;
}

objects::PerResource<objects::Amounts> ReadRequirements(const Json& resources) {
  objects::PerResource<objects::Amounts> read;
  for (const Resource resource : kResources) {
    read[resource] = {ReadAmount(Member(resources, "requests"), resource),
                      ReadAmount(Member(resources, "limits"), resource)};
  }
  return read;
}

Labels OtherAmounts(const Json& amounts) {
  Labels others = ReadLabels(amounts);
  std::erase_if(others, [](const auto& it) { return it.first == "cpu" || it.first == "memory"; });
  return others;
}

bool HasManagedHeap(const Json& container) {
  std::string words = Text(Member(container, "image"));
  for (const char* list : {"command", "args"}) {
    for (const Json& word : Elements(Member(container, list))) words += " " + Text(word);
  }
  for (const Json& variable : Elements(Member(container, "env"))) {
    absl::StrAppend(&words, " ", Text(Member(variable, "name")), " ",
                    Text(Member(variable, "value")));
  }
  absl::AsciiStrToLower(&words);
  return std::ranges::any_of(kHeapSigns, [&](absl::string_view sign) {
    return absl::StrContains(words, absl::AsciiStrToLower(sign));
  });
}

bool IsPauseImage(absl::string_view image) {
  const absl::string_view name = image.substr(image.rfind('/') + 1);
  return name.substr(0, name.find_first_of(":@")) == "pause";
}

bool MountsMemoryVolume(const Json& container, const Json& spec) {
  for (const Json& volume : Elements(Member(spec, "volumes"))) {
    if (Text(Member(volume, "emptyDir", "medium")) != "Memory") continue;
    for (const Json& mount : Elements(Member(container, "volumeMounts"))) {
      if (Member(mount, "name") == Member(volume, "name")) return true;
    }
  }
  return false;
}

// `source` may have a resourceFieldRef, which is about `reader` unless it names a container.
void NoteFieldRef(const Json& source, const std::string& reader, objects::PodSpec& pod) {
  const std::string field = Text(Member(source, "resourceFieldRef", "resource"));
  const std::string named = Text(Member(source, "resourceFieldRef", "containerName"));
  for (Container& container : pod.containers) {
    if (container.name != (named.empty() ? reader : named)) continue;
    for (const Resource resource : kResources) {
      container.is_request_read[resource] |= field == absl::StrCat("requests.", NameOf(resource));
      container.is_limit_read[resource] |= field == absl::StrCat("limits.", NameOf(resource));
    }
  }
}

// Adds what the containers' programs make of their resources.
void NoteDependents(const Json& spec, objects::PodSpec& pod) {
  auto read = pod.containers.begin();
  for (const char* list : {"initContainers", "containers"}) {
    for (const Json& container : Elements(Member(spec, list))) {
      read->has_managed_heap = HasManagedHeap(container);
      read->is_placeholder = IsPauseImage(Text(Member(container, "image")));
      read->mounts_memory_volume = MountsMemoryVolume(container, spec);
      for (const Json& variable : Elements(Member(container, "env"))) {
        NoteFieldRef(Member(variable, "valueFrom"), read->name, pod);
      }
      ++read;
    }
  }
  const auto note_files = [&](const Json& source) {
    for (const Json& file : Elements(Member(source, "downwardAPI", "items"))) {
      NoteFieldRef(file, "", pod);
    }
  };
  for (const Json& volume : Elements(Member(spec, "volumes"))) {
    note_files(volume);
    for (const Json& source : Elements(Member(volume, "projected", "sources"))) note_files(source);
  }
}

// A percentage is rounded down for maxUnavailable, and up for maxSurge.
bool SurgesFirst(const Json& strategy, uint64_t replicas) {
  if (Text(Member(strategy, "type")) != "RollingUpdate") return false;
  const auto hundredths = [&](const char* key) {
    const Json& value = Member(strategy, "rollingUpdate", key);
    uint64_t percent = 0;
    return absl::SimpleAtoi(absl::StripSuffix(Text(value), "%"), &percent)
               ? percent * replicas
               : CountOr(value, 0) * 100;
  };
  return hundredths("maxSurge") > 0 && hundredths("maxUnavailable") < 100;
}

void ReadRollout(absl::string_view kind, const Json& workload, objects::Controller& controller) {
  const Json& spec = Member(workload, "spec");
  if (kind == "CronJob") {
    controller.replicas = CountOr(Member(spec, "jobTemplate", "spec", "parallelism"), 1);
    return;
  }
  const auto status = [&](const char* key) { return CountOr(Member(workload, "status", key), 0); };
  const bool is_daemon = kind == "DaemonSet";
  controller.replicas =
      is_daemon ? status("desiredNumberScheduled") : CountOr(Member(spec, "replicas"), 1);
  controller.surges_first =
      SurgesFirst(Member(spec, is_daemon ? "updateStrategy" : "strategy"), controller.replicas);
  controller.is_paused = Member(spec, "paused").IsTrue();
  controller.is_rolling_out =
      status("observedGeneration") < CountOr(Member(workload, "metadata", "generation"), 0) ||
      (is_daemon ? status("updatedNumberScheduled") < status("currentNumberScheduled")
                 : status("updatedReplicas") < status("replicas"));
}

Workload ReadReference(const Json& reference) {
  return {ValidUtf8(Text(Member(reference, "kind"))), ValidUtf8(Text(Member(reference, "name")))};
}

// Returns the object's controller, or else its first owner.
Workload ReadOwner(const Json& metadata) {
  const Workload controller = ReadControllingOwner(metadata);
  const auto references = Elements(Member(metadata, "ownerReferences"));
  return controller.kind.empty() && !references.Empty() ? ReadReference(references[0]) : controller;
}

}  // namespace

Value ReadAmount(const Json& amounts, Resource resource, absl::string_view key_prefix) {
  const double parts = PartsPerUnit(resource);
  const std::string key = absl::StrCat(key_prefix, NameOf(resource));
  const Count count =
      ParseQuantity(Text(Member(amounts, key.c_str())), static_cast<uint64_t>(parts));
  return count ? static_cast<double>(*count) / parts : Value();
}

Workload ReadControllingOwner(const Json& metadata) {
  for (const Json& reference : Elements(Member(metadata, "ownerReferences"))) {
    if (Member(reference, "controller").IsTrue()) return ReadReference(reference);
  }
  return {};
}

Labels ReadLabels(const Json& labels) {
  Labels read;
  for (const auto& label : kube::Members(labels)) {
    read.emplace_back(Text(label.name), Text(label.value));
  }
  return read;
}

objects::PodSpec ReadPodResources(const Json& spec) {
  objects::PodSpec pod{.pod_level = ReadRequirements(Member(spec, "resources")),
                       .priority_class = Text(Member(spec, "priorityClassName")),
                       .has_deadline = Member(spec, "activeDeadlineSeconds").IsNumber()};
  for (const Resource resource : kResources) {
    pod.overhead[resource] = ReadAmount(Member(spec, "overhead"), resource);
  }
  for (const bool is_init : {true, false}) {
    for (const Json& container :
         Elements(Member(spec, is_init ? "initContainers" : "containers"))) {
      const Json& resources = Member(container, "resources");
      const bool restarts = Text(Member(container, "restartPolicy")) == "Always";
      pod.containers.push_back({ValidUtf8(Text(Member(container, "name"))),
                                !is_init   ? Container::Role::kMain
                                : restarts ? Container::Role::kSidecar
                                           : Container::Role::kInit,
                                ReadRequirements(resources),
                                OtherAmounts(Member(resources, "requests")),
                                OtherAmounts(Member(resources, "limits"))});
      for (const Json& claim : Elements(Member(resources, "claims"))) {
        pod.containers.back().claims.emplace_back(ValidUtf8(Text(Member(claim, "name"))),
                                                  ValidUtf8(Text(Member(claim, "request"))));
      }
    }
  }
  return pod;
}

objects::PodSpec ReadPodWithDependents(const Json& spec) {
  objects::PodSpec pod = ReadPodResources(spec);
  NoteDependents(spec, pod);
  return pod;
}

objects::Controller ReadController(absl::string_view kind, const Json& workload) {
  const Json* pod_template = &workload;
  const Json* spec = &workload;
  for (const char* key : objects::PathToPodSpec(kind)) {
    pod_template = std::exchange(spec, &Member(*spec, key));
  }
  const Json& metadata = Member(workload, "metadata");
  objects::Controller controller{
      .uid = ValidUtf8(Text(Member(metadata, "uid"))),
      .pod_template = ReadPodWithDependents(*spec),
      .pod_labels = ReadLabels(Member(*pod_template, "metadata", "labels")),
      .owner = ReadOwner(metadata)};
  controller.managed_by = controller.owner.kind.empty()
                              ? ValidUtf8(ManagingTool(kind, metadata))
                              : absl::StrCat(controller.owner.kind, "/", controller.owner.name);
  ReadRollout(kind, workload, controller);
  return controller;
}

}  // namespace cristat::objects
