#include "tests/unit/fake_runtime.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "agent/cri/bytes.h"
#include "agent/cri/client.h"

namespace cristat::test {

struct FakeRuntime::Grpc {
  bool Await() const {
    void* tag = nullptr;
    bool ok = false;
    return queue->Next(&tag, &ok) && ok;
  }

  grpc::AsyncGenericService service;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
};

FakeRuntime::FakeRuntime(const std::string& socket_path) {
  // gRPC is never shut down, because that would close descriptors while another test counts them.
  [[maybe_unused]] static const bool is_started = (runtime::ConfigureGrpc(), grpc_init(), true);
  grpc_ = std::make_unique<Grpc>();
  grpc::ServerBuilder builder;
  builder.RegisterAsyncGenericService(&grpc_->service);
  builder.AddListeningPort("unix:" + socket_path, grpc::InsecureServerCredentials());
  grpc_->queue = builder.AddCompletionQueue();
  grpc_->server = builder.BuildAndStart();
  thread_ = std::thread([this] { Serve(); });
}

FakeRuntime::~FakeRuntime() {
  grpc_->server->Shutdown(gpr_time_0(GPR_CLOCK_MONOTONIC));
  thread_.join();
  grpc_->queue->Shutdown();
  grpc_->Await();
}

void FakeRuntime::Set(const std::string& name, Method method) {
  const MutexLock lock(mutex_);
  methods_[name] = std::move(method);
}

int FakeRuntime::CallsOf(const std::string& name) {
  const MutexLock lock(mutex_);
  return calls_[name];
}

FakeRuntime::Method FakeRuntime::Find(const std::string& name) {
  const MutexLock lock(mutex_);
  ++calls_[name];
  return methods_[name];
}

void FakeRuntime::Serve() {
  while (true) {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream(&context);
    grpc_->service.RequestCall(&context, &stream, grpc_->queue.get(), grpc_->queue.get(), this);
    if (!grpc_->Await()) return;
    grpc::ByteBuffer request;
    stream.Read(&request, this);
    grpc_->Await();
    const Method method = Find(context.method().substr(context.method().rfind('/') + 1));
    const absl::StatusOr<std::string> reply =
        method ? method(runtime::ToString(request)) : absl::UnimplementedError("no such method");
    if (reply.ok()) {
      stream.WriteAndFinish(runtime::ToBuffer(*reply), {}, grpc::Status::OK, this);
    } else {
      stream.Finish({static_cast<grpc::StatusCode>(reply.status().code()),
                     std::string{reply.status().message()}},
                    this);
    }
    grpc_->Await();
  }
}

}  // namespace cristat::test
