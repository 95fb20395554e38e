#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "agent/node/find_node.h"
#include "agent/node/serve/http_server.h"

namespace cristat {

// The flags of `cristat serve`, as given.
struct ServeOptions {
  std::string listen;
  bool read_only = false;
  serve::HttpOptions http;
  std::string bpf = "auto";
  std::vector<std::string> periods;
  std::vector<std::string> disabled_metrics;
  std::vector<std::string> pod_labels;
  bool pod_specs = false;
  std::string record_dir;
  std::string record_size = "512Mi";
  std::string record_keep_free = "17%";
  bool post_events = false;
  std::string push_to;
  std::string push_ca_file;
  std::string push_token_file;
};

// Runs the node's agent: starts sampling, the servers, the recorder and the pusher, and returns
// after SIGTERM or SIGINT. An error is one line that names the flag at fault, and is
// InvalidArgument if the value can never work.
absl::Status Serve(ServeOptions options, const NodeOptions& node_options);

}  // namespace cristat
