#include "agent/kube/pod_reader.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "absl/strings/numbers.h"
#include "agent/base/text.h"
#include "agent/base/units.h"

namespace cristat::kube {
namespace {

constexpr Count Resources::*kResources[] = {&Resources::millicores, &Resources::memory,
                                            &Resources::ephemeral_storage};

// The fields that /pods has. A list has the shape of its elements, "*" stands for any other key,
// and `true` takes a whole map of texts or a single value.
constexpr absl::string_view kListedFields = R"({
  "metadata": {"name": true, "namespace": true, "creationTimestamp": true, "labels": true},
  "spec": {
    "nodeName": true,
    "resources": {"requests": true, "limits": true},
    "containers": {"name": true, "image": true, "resources": {"requests": true, "limits": true}},
    "initContainers": {"name": true, "image": true, "restartPolicy": true,
                       "resources": {"requests": true, "limits": true}},
    "volumes": {"name": true, "*": {
      "claimName": true, "medium": true, "sizeLimit": true, "volumeID": true, "pdName": true,
      "fsType": true, "partition": true, "endpoints": true, "path": true}}},
  "status": {
    "phase": true, "qosClass": true, "startTime": true,
    "resources": {"requests": true, "limits": true},
    "containerStatuses": {"name": true, "containerID": true, "ready": true, "restartCount": true,
                          "resources": {"requests": true, "limits": true}},
    "initContainerStatuses": {"name": true, "containerID": true, "ready": true,
                              "restartCount": true,
                              "resources": {"requests": true, "limits": true}}}})";

using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

void WriteMembers(const Json& object, const Json& shape, Writer& writer);

void WriteValue(const Json& value, const Json& shape, Writer& writer) {
  if (value.IsObject()) {
    writer.StartObject();
    WriteMembers(value, shape, writer);
    writer.EndObject();
  } else if (value.IsArray()) {
    writer.StartArray();
    for (const Json& element : value.GetArray()) {
      if (!element.IsArray() && shape.IsObject()) WriteValue(element, shape, writer);
    }
    writer.EndArray();
  } else if (value.IsString()) {
    writer.String(ValidUtf8(Text(value)).c_str());
  } else {
    value.Accept(writer);
  }
}

void WriteMembers(const Json& object, const Json& shape, Writer& writer) {
  for (const auto& [name, value] : Members(object)) {
    const Json& named = shape.IsObject() ? Member(shape, name.GetString()) : shape;
    const Json& wanted = named.IsNull() ? Member(shape, "*") : named;
    if (wanted.IsNull() || (!shape.IsObject() && !value.IsString())) continue;
    WriteValue(name, shape, writer);
    WriteValue(value, wanted, writer);
  }
}

std::string ValidText(const Json& value) { return ValidUtf8(Text(value)); }

// Kubernetes takes a limit of zero for none.
Count Amount(const Json& quantity, uint64_t parts = 1) {
  const Count amount = ParseQuantity(Text(quantity), parts);
  return amount > 0U ? amount : Count();
}

Resources ReadResources(const Json& list) {
  return {Amount(Member(list, "cpu"), 1000), Amount(Member(list, "memory")),
          Amount(Member(list, "ephemeral-storage"))};
}

Requirements ReadRequirements(const Json& resources) {
  return {ReadResources(Member(resources, "requests")), ReadResources(Member(resources, "limits"))};
}

ContainerSpec ReadContainer(const Json& container, const Json& statuses) {
  ContainerSpec spec{ReadRequirements(Member(container, "resources")),
                     ValidText(Member(container, "name"))};
  for (const Json& status : Elements(statuses)) {
    if (Member(status, "name") != Member(container, "name")) continue;
    const Json& restarts = Member(status, "restartCount");
    spec.restarts = restarts.IsUint() ? restarts.GetUint() : 0;
    // The spec says what is wanted, and the status what kubelet has put in force.
    if (const Json& in_force = Member(status, "resources"); in_force.IsObject()) {
      static_cast<Requirements&>(spec) = ReadRequirements(in_force);
    }
  }
  for (const Json& mount : Elements(Member(container, "volumeMounts"))) {
    spec.mounts.push_back(
        MakeVolumeMount(ValidText(Member(mount, "mountPath")), ValidText(Member(mount, "name"))));
  }
  return spec;
}

// Works out the peak of one resource that a pod's containers hold at once. Init containers run one
// after another, each beside the sidecars that have started before it.
class PodTotal {
 public:
  void AddLongRunning(Count amount) {
    long_running_ += amount.value_or(0);
    AddInit(amount ? Count(0) : Count());
  }
  void AddInit(Count amount) {
    peak_ = std::max(peak_, long_running_ + amount.value_or(0));
    is_of_all_ &= amount.has_value();
  }

  Count OfAny(Count overhead) const { return peak_ > 0 ? peak_ + overhead.value_or(0) : Count(); }
  Count OfAll(Count overhead) const { return is_of_all_ ? OfAny(overhead) : Count(); }

 private:
  uint64_t long_running_ = 0;
  uint64_t peak_ = 0;
  bool is_of_all_ = true;
};

// Returns the `resources` of the pod itself that are in force, without the overhead. After a resize
// the spec says only what is wanted. Kubelet also puts sums over the containers into the status,
// so only the amounts that the spec has count.
Requirements ReadOwnRequirements(const Json& spec, const Json& status, const Resources& overhead) {
  Requirements own = ReadRequirements(Member(spec, "resources"));
  if (!Member(status, "resources").IsObject()) return own;
  const Requirements in_force = ReadRequirements(Member(status, "resources"));
  for (const auto side : {&Requirements::requests, &Requirements::limits}) {
    for (const auto resource : kResources) {
      Count& amount = own.*side.*resource;
      if (amount) amount = in_force.*side.*resource;
      // The status has the overhead in it, except for a running pod's request of memory. That one
      // kubelet copies from the spec, and does not read from the pod's cgroup.
      const bool is_copied = side == &Requirements::requests && resource == &Resources::memory &&
                             Text(Member(status, "phase")) == "Running";
      if (amount && !is_copied) *amount -= std::min(*amount, (overhead.*resource).value_or(0));
    }
  }
  return own;
}

// `lasts` says of each container whether it runs for the rest of the pod's life.
void SetTotals(const Json& spec, const Json& status, const std::vector<bool>& lasts, PodSpec& pod) {
  const Resources overhead = ReadResources(Member(spec, "overhead"));
  const Requirements own = ReadOwnRequirements(spec, status, overhead);
  for (const auto side : {&Requirements::requests, &Requirements::limits}) {
    for (const auto resource : kResources) {
      PodTotal total;
      if (const Count of_pod = own.*side.*resource) {
        total.AddLongRunning(of_pod);
      } else {
        for (size_t i = 0; i < lasts.size(); ++i) {
          const Count amount = pod.containers[i].*side.*resource;
          lasts[i] ? total.AddLongRunning(amount) : total.AddInit(amount);
        }
      }
      // One container without a limit leaves the pod's cgroup without one. But kubelet evicts by
      // the sum of whatever limits on storage there are.
      const bool needs_all =
          side == &Requirements::limits && resource != &Resources::ephemeral_storage;
      pod.*side.*resource =
          needs_all ? total.OfAll(overhead.*resource) : total.OfAny(overhead.*resource);
      // The overhead is requested even if nothing else is.
      if (side == &Requirements::requests && !(pod.*side.*resource)) {
        pod.*side.*resource = overhead.*resource;
      }
    }
  }
}

PodIdentity ReadIdentity(const Json& pod) {
  const Json& metadata = Member(pod, "metadata");
  PodIdentity identity{UidOnNode(pod), ValidText(Member(metadata, "namespace")),
                       ValidText(Member(metadata, "name"))};
  for (const auto& [key, value] : Members(Member(metadata, "labels"))) {
    identity.labels.emplace_back(ValidText(key), ValidText(value));
  }
  std::ranges::sort(identity.labels);
  const Workload controller = ReadController(pod).object;
  identity.workload = controller.kind.empty()
                          ? Workload{"Pod", identity.name}
                          : OwnerOfController(controller, identity.labels,
                                              Timestamp(Member(metadata, "creationTimestamp")));
  return identity;
}

VolumeSpec ReadVolume(const Json& volume, const std::string& pod_name) {
  VolumeSpec spec{ValidText(Member(volume, "name")),
                  ValidText(Member(volume, "persistentVolumeClaim", "claimName")),
                  Amount(Member(volume, "emptyDir", "sizeLimit"))};
  if (Member(volume, "ephemeral").IsObject()) spec.claim = pod_name + "-" + spec.name;
  return spec;
}

}  // namespace

std::string UidOnNode(const Json& pod) {
  const Json& of_static = Member(pod, "metadata", "annotations", "kubernetes.io/config.mirror");
  return ValidText(Text(of_static).empty() ? Member(pod, "metadata", "uid") : of_static);
}

ControllerRef ReadController(const Json& object) {
  for (const Json& owner : Elements(Member(object, "metadata", "ownerReferences"))) {
    // A static pod's mirror belongs to its node.
    if (!Member(owner, "controller").IsTrue() || Member(owner, "kind") == "Node") continue;
    return {{ValidText(Member(owner, "kind")), ValidText(Member(owner, "name"))},
            ValidText(Member(owner, "uid"))};
  }
  return {};
}

uint64_t ReadVersion(const Json& object) {
  uint64_t version = 0;
  return absl::SimpleAtoi(Text(Member(object, "metadata", "resourceVersion")), &version) ? version
                                                                                         : 0;
}

std::string ReadRevision(const Json& replica_set) {
  const Json& annotations = Member(replica_set, "metadata", "annotations");
  for (const char* key : {"deployment.kubernetes.io/revision", "rollout.argoproj.io/revision"}) {
    uint64_t number = 0;
    if (absl::SimpleAtoi(Text(Member(annotations, key)), &number)) return std::to_string(number);
  }
  return "";
}

PodSpec ReadPodSpec(const Json& pod) {
  const Json& spec = Member(pod, "spec");
  const Json& status = Member(pod, "status");
  PodSpec read{{}, ReadIdentity(pod), ValidText(Member(status, "qosClass"))};
  std::vector<bool> lasts;
  for (const Json& container : Elements(Member(spec, "initContainers"))) {
    read.containers.push_back(ReadContainer(container, Member(status, "initContainerStatuses")));
    lasts.push_back(IsSidecar(container));
  }
  for (const Json& container : Elements(Member(spec, "containers"))) {
    read.containers.push_back(ReadContainer(container, Member(status, "containerStatuses")));
    lasts.push_back(true);
  }
  SetTotals(spec, status, lasts, read);
  for (const Json& volume : Elements(Member(spec, "volumes"))) {
    read.volumes.push_back(ReadVolume(volume, read.name));
  }
  read.app = ReadAppAnnotations(pod);
  return read;
}

AppAnnotations ReadAppAnnotations(const Json& pod) {
  const Json& annotations = Member(pod, "metadata", "annotations");
  return AppAnnotations::Read([&](const char* key) { return Text(Member(annotations, key)); });
}

std::string PodListItem(const Json& pod) {
  static const auto* const shape = [] {
    auto* document = new rapidjson::Document();
    Parse(kListedFields, *document);
    return document;
  }();
  rapidjson::StringBuffer text;
  Writer writer(text);
  writer.StartObject();
  for (const auto& [part, fields] : shape->GetObject()) {
    part.Accept(writer);
    writer.StartObject();
    if (part == "metadata") {
      writer.Key("uid");
      writer.String(UidOnNode(pod).c_str());
    }
    WriteMembers(Member(pod, part.GetString()), fields, writer);
    writer.EndObject();
  }
  writer.EndObject();
  return {text.GetString(), text.GetSize()};
}

}  // namespace cristat::kube
