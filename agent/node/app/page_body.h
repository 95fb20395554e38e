#pragma once

#include <zlib.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/model/app_page.h"

namespace cristat::app {

// Takes the body of a reply as it comes, compressed or not, and holds only what is wanted of it.
class PageBody {
 public:
  explicit PageBody(const std::vector<std::string>& names) : parser_(names) {}
  PageBody(const PageBody&) = delete;
  ~PageBody();

  // Both take a header's value, before the first piece.
  absl::Status SetEncoding(absl::string_view encoding);
  void SetType(absl::string_view type);

  absl::Status Add(absl::string_view piece);

  // `has_length` says that HTTP has shown the body to be whole.
  absl::StatusOr<std::vector<AppFamily>> Finish(bool has_length);

 private:
  absl::Status AddPlain(absl::string_view piece);

  AppPageParser parser_;
  std::optional<z_stream> inflater_;
  bool has_inflated_all_ = false;
  bool is_open_metrics_ = false;
  size_t plain_bytes_ = 0;
};

}  // namespace cristat::app
