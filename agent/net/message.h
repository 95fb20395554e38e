#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/base/text.h"

namespace cristat::net {

using Headers = std::vector<std::pair<std::string, std::string>>;

// A request that has passed every check of the server.
struct Request {
  std::string path;   // Decoded, without dot segments or doubled slashes.
  std::string query;  // What follows the '?', still encoded, and then any posted form.
  bool is_post = false;
  bool accepts_gzip = false;
  MonoTime received_at;
  std::string accept;  // The Accept header.
  std::string user;    // Empty on a port without access control.
  // Whether the user may do the same in all namespaces. False unless the access policy has asked.
  bool is_allowed_everywhere = false;
  // Asks whether the user may list another resource of the request's API group, in a namespace or
  // in all. Any thread may call, and any may call `done`. Null unless the access policy offers it.
  std::function<void(const std::string& resource, const std::string& namespace_name,
                     std::function<void(bool)> done)>
      may_list;
  // Becomes true if the client closes its connection while it waits. May be null.
  std::shared_ptr<std::atomic<bool>> is_abandoned;
  std::string body;
};

struct Response {
  unsigned status = 200;
  absl::string_view content_type = "text/plain; charset=utf-8";  // Must outlive the server.
  std::shared_ptr<const std::string> body;  // May be shared with a cache, since it is not copied.
  bool gzipped = false;
  // Adds "Retry-After: 1". Kubernetes' clients then try ten more times and do nothing else
  // meanwhile, so it is only for a refusal that is likely to be over in a second.
  bool should_retry = false;
  std::string warning;  // For kubectl to print. Printable ASCII without quotes or backslashes.

  // For an answer that comes later; the other members are then ignored. The server calls it at
  // once, with a function that takes the real response. That must be called once, on any thread,
  // before the server is destroyed.
  std::function<void(std::function<void(Response)>)> defer;
};

// A reply of one line, whatever `line` holds.
inline Response TextResponse(unsigned status, absl::string_view line) {
  return {.status = status, .body = std::make_shared<const std::string>(Printable(line) + "\n")};
}

// Called on several threads at once. It may block briefly, except for a probe. Probes
// are called on the thread that does network I/O, so that they never queue behind other requests.
using Handler = std::function<Response(const Request&)>;

}  // namespace cristat::net
