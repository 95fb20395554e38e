#pragma once

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "agent/model/usage.h"
#include "agent/net/credential.h"
#include "agent/net/event_loop.h"
#include "agent/node/query/responder.h"
#include "proto/push.pb.h"

namespace cristat::push {

// What an agent needs to connect to a replica. The files are read again for each connection.
struct Credentials {
  std::string server_name;  // A replica's certificate must be for this name.
  net::Credential ca;
  net::Credential token;
};

// Keeps a stream open to one replica, and never waits for it. At most one report is on its way, so
// a slow replica misses some. Only the event loop's thread may call, and it must go on running the
// loop after the link is gone, for as long as AnyCalls says so.
class Link {
 public:
  // The spread is the time within which agents connect at random, so that not all come at once.
  // This one holds until a replica has told the cluster's.
  static constexpr Duration kFirstSpread = 5s;

  using TakePods = std::function<void(PodUpdate)>;

  // `address` is IP:PORT. The first attempt comes at a random time within `spread`. The responder
  // must be destroyed before the queue is shut down.
  Link(net::EventLoop& events, std::string address, Credentials credentials, Duration spread,
       query::Answerer* responder, TakePods take_pods);
  Link(const Link&) = delete;
  ~Link();

  // Call it once a second. `measure` gives the usage for the window that the replica wants.
  void Tick(absl::FunctionRef<std::shared_ptr<const NodeUsage>(Duration window)> measure);

  // Returns what the replica has said last, or null while there is no stream.
  const v1::Notice* notice() const;

  // Returns why the last attempt has failed, unless there is a stream now.
  absl::Status status() const { return notice() != nullptr ? absl::OkStatus() : failure_; }

  // Returns whether any link of this thread, even a destroyed one, has a gRPC call open.
  static bool AnyCalls();

 private:
  class Call;

  void Connect();
  void ScheduleReconnect(const absl::Status& final_status);

  net::EventLoop& events_;
  const std::string address_;
  const Credentials credentials_;
  query::Answerer* const responder_;
  const TakePods take_pods_;
  Duration spread_;
  std::shared_ptr<Call> call_;
  MonoTime connect_at_;
  int failures_ = 0;
  absl::Status failure_;
};

}  // namespace cristat::push
