#include "agent/node/serve/upstream.h"

#include <fcntl.h>
#include <grpcpp/channel.h>
#include <grpcpp/create_channel_posix.h>
#include <poll.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "agent/base/unix_socket.h"
#include "agent/cri/client.h"

namespace cristat::serve {

grpc::Status Upstream::Connect() {
  if (pollfd closed{socket_.get(), POLLRDHUP}; stub_ && poll(&closed, 1, 0) == 0) return {};
  stub_.reset();
  socket_ = {};
  Descriptor socket = ConnectTo(socket_path_);
  if (socket) socket_ = Descriptor(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!socket_) {
    return {grpc::UNAVAILABLE, absl::StrCat("cristat cannot reach the runtime at ", socket_path_,
                                            ": ", std::generic_category().message(errno))};
  }
  stub_.emplace(grpc::CreateCustomInsecureChannelFromFd("runtime", socket.release(),
                                                        runtime::ChannelArguments()));
  return {};
}

}  // namespace cristat::serve
