#pragma once

#include <string>

#include "agent/model/inventory.h"
#include "proto/cri.pb.h"

// These encode the replies of ListContainers and ListPodSandbox, for when there is no runtime to
// give them. Everything that is listed then is running.
namespace cristat {

std::string EncodeContainerList(const Inventory& inventory,
                                const v1::ListContainersRequest::Filter& filter);

std::string EncodeSandboxList(const Inventory& inventory,
                              const v1::ListSandboxesRequest::Filter& filter);

}  // namespace cristat
