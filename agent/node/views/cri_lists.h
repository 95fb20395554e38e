#pragma once

#include <string>

#include "agent/model/inventory.h"
#include "proto/cri.pb.h"

// Encode the replies of ListContainers and ListPodSandbox when there is no runtime to forward them
// to. Everything that is listed then is running.
namespace cristat {

std::string EncodeContainerList(const Inventory& inventory,
                                const v1::ListContainersRequest::Filter& filter);

std::string EncodeSandboxList(const Inventory& inventory,
                              const v1::ListSandboxesRequest::Filter& filter);

}  // namespace cristat
