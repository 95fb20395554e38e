#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <optional>
#include <string>

#include "agent/base/descriptor.h"

namespace cristat::serve {

// The forwarder's connection to the runtime. It is made when a call needs it, so the first call
// after the runtime's return gets through, and it leaves out gRPC's resolver and load balancer,
// which every call would pay for. Only one thread may call.
class Upstream {
 public:
  explicit Upstream(std::string socket_path) : socket_path_(std::move(socket_path)) {}

  // Connects unless it is connected. Fails with UNAVAILABLE.
  grpc::Status Connect();

  // Call it only after Connect has succeeded.
  grpc::GenericStub& stub() { return *stub_; }

  // Call it with the status of each call that ends. Calls in flight keep the connection that they
  // have.
  void OnCallEnded(const grpc::Status& status) {
    if (status.error_code() == grpc::UNAVAILABLE) stub_.reset();
  }

 private:
  const std::string socket_path_;
  Descriptor socket_;  // A duplicate of gRPC's descriptor, to see when the runtime hangs up.
  std::optional<grpc::GenericStub> stub_;
};

}  // namespace cristat::serve
