#pragma once

#include <functional>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/base/json_writer.h"
#include "agent/kube/watch.h"

namespace cristat::kube {

struct ObjectName {
  std::string api_version;  // Such as "v1" or "apiregistration.k8s.io/v1".
  std::string kind;         // Only a kind whose plural just adds an "s".
  std::string namespace_name;
  std::string name;
};

// Watches one object, and writes it. Every request names the object, so a role with `resourceNames`
// is enough, even to create it. Only the thread that runs `io` may call.
class NamedObject {
 public:
  using WriteMembers = absl::FunctionRef<void(JsonWriter&)>;

  // `on_change` is also called after each list, so that a missing object is noticed.
  NamedObject(boost::asio::io_context& io, ApiClient& api, ObjectName name,
              std::function<void()> on_change, Duration max_retry_delay = kDefaultMaxRetryDelay);

  const ObjectName& name() const { return name_; }
  const Watch& watch() const { return watch_; }

  // Until the watch has listed, every object seems to be missing.
  bool exists() const { return json_.IsObject(); }
  const Json& json() const { return json_; }

  // Creates the object, or merges the members into it unless it has changed meanwhile. The caller
  // repeats this until the watch shows the result. Calls within a second of the last are dropped.
  void Write(WriteMembers metadata, WriteMembers others);

 private:
  void Take(const Json& object);

  ApiClient& api_;
  const ObjectName name_;
  const std::function<void()> on_change_;
  rapidjson::Document json_;
  uint64_t list_ = 0;
  MonoTime next_write_;
  FaultLog faults_;
  Watch watch_;
};

}  // namespace cristat::kube
