#include "agent/node/views/cri_lists.h"

#include "agent/node/views/cri_identity.h"
#include "agent/node/views/selection.h"

namespace cristat {

std::string EncodeContainerList(const Inventory& inventory,
                                const v1::ListContainersRequest::Filter& filter) {
  if (filter.has_state() && filter.state().state() != v1::RUNNING) return "";
  v1::ListContainersResponse response;
  for (const auto [pod, container] :
       SelectContainers(inventory, filter.id(), filter.sandbox_id(), filter.labels())) {
    v1::Container& item = *response.add_items();
    SetIdentity(*container, item);
    item.set_sandbox_id(pod->sandbox->id);
    item.mutable_image();  // crictl expects an image.
    item.set_state(v1::RUNNING);
    item.set_created_at(ToUnixNanos(container->created_at));
  }
  return response.SerializeAsString();
}

std::string EncodeSandboxList(const Inventory& inventory,
                              const v1::ListSandboxesRequest::Filter& filter) {
  if (filter.state().state() != v1::READY) return "";
  v1::ListSandboxesResponse response;
  for (const Pod* pod : SelectPods(inventory, filter.id(), filter.labels())) {
    v1::Sandbox& item = *response.add_items();
    SetSandboxIdentity(*pod->sandbox, item);
    item.set_created_at(ToUnixNanos(pod->sandbox->created_at));
  }
  return response.SerializeAsString();
}

}  // namespace cristat
