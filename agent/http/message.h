#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

namespace cristat::http {

// A GET or HEAD request that has passed every check of the server.
struct Request {
  std::string path;   // "/stats/summary"
  std::string query;  // what follows the '?', as sent
  bool accepts_gzip = false;
};

struct Response {
  unsigned status = 200;
  absl::string_view content_type = "text/plain; charset=utf-8";  // must outlive the server
  std::shared_ptr<const std::string> body;  // shared with a cache, and sent without a copy
  bool gzipped = false;
};

// Called on several threads at once, none of which does network I/O: it may block briefly.
using Handler = std::function<Response(const Request&)>;

}  // namespace cristat::http
