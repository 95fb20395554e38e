#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <optional>
#include <string>

#include "procfs/descriptor.h"

namespace cristat::cri {

// The forwarder's connection to the runtime. It is made when a call needs it, so the first call
// after the runtime's return gets through, and it leaves out gRPC's resolver and load balancer,
// which every call would pay for. For one thread.
class Upstream {
 public:
  explicit Upstream(std::string socket_path) : socket_path_(std::move(socket_path)) {}

  // Connects unless it is connected. Fails with UNAVAILABLE.
  grpc::Status Connect();

  // After Connect has succeeded.
  grpc::GenericStub& stub() { return *stub_; }

  // To be told how each call ended. Calls in flight keep the connection that they have.
  void Note(const grpc::Status& status) {
    if (status.error_code() == grpc::UNAVAILABLE) stub_.reset();
  }

 private:
  const std::string socket_path_;
  procfs::Descriptor socket_;  // a second descriptor of gRPC's, to see it closed
  std::optional<grpc::GenericStub> stub_;
};

}  // namespace cristat::cri
