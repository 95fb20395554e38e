#include "agent/top/keys.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"

namespace cristat::top {
namespace {

constexpr std::pair<absl::string_view, KeyCode> kSequences[] = {
    {"A", kUp},        {"B", kDown}, {"C", kRight}, {"D", kLeft}, {"5~", kPageUp},
    {"6~", kPageDown}, {"H", kHome}, {"1~", kHome}, {"F", kEnd},  {"4~", kEnd}};

}  // namespace

std::vector<int> ParseKeys(absl::string_view input) {
  std::vector<int> keys;
  while (!input.empty()) {
    if (absl::ConsumePrefix(&input, "\x1b[") || absl::ConsumePrefix(&input, "\x1bO")) {
      const auto* last = std::ranges::find_if(input, [](char c) { return c >= '@'; });
      const absl::string_view sequence = input.substr(0, last - input.begin() + 1);
      input.remove_prefix(sequence.size());
      for (const auto& [text, key] : kSequences) {
        if (text == sequence) keys.push_back(key);
      }
      continue;
    }
    const int byte = static_cast<unsigned char>(input.front());
    input.remove_prefix(1);
    keys.push_back(byte == '\r' ? kEnter : byte == '\b' ? kBackspace : byte);
  }
  return keys;
}

}  // namespace cristat::top
