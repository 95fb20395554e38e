#include "agent/http/target.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace cristat::http {

absl::string_view Subresource(absl::string_view path) {
  if (absl::StrContains(path, "..") || absl::StrContains(path, '%')) return "proxy";
  for (const absl::string_view name : {"stats", "metrics"}) {
    absl::string_view rest = path;
    if (absl::ConsumePrefix(&rest, "/") && absl::ConsumePrefix(&rest, name) &&
        (rest.empty() || rest.front() == '/')) {
      return name;
    }
  }
  return "proxy";
}

bool IsSwitchedOn(absl::string_view query, absl::string_view name) {
  int given = 0;
  bool is_true = false;
  for (absl::string_view rest : absl::StrSplit(query, '&')) {
    if (!absl::ConsumePrefix(&rest, name) || (!rest.empty() && rest.front() != '=')) continue;
    ++given;
    is_true = rest == "=true";
  }
  return given == 1 && is_true;
}

}  // namespace cristat::http
