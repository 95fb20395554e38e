#include "agent/base/text.h"

#include <cstddef>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace cristat {
namespace {

// Returns the length of the character that starts `text`, or 0 if it is malformed (RFC 3629,
// section 4).
size_t CharacterLength(absl::string_view text) {
  const auto byte = [text](size_t i) { return static_cast<uint8_t>(text[i]); };
  const uint8_t lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

}  // namespace

std::string ValidUtf8(absl::string_view text) {
  std::string valid;
  valid.reserve(text.size());
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    absl::StrAppend(&valid, length == 0 ? "\uFFFD" : text.substr(0, length));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return valid;
}

std::string Printable(absl::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::string printable;
  for (size_t i = 0; i < valid.size(); ++i) {
    auto byte = static_cast<uint8_t>(valid[i]);
    // U+0080 to U+009F, which terminals also obey, are C2 80 to C2 9F.
    const bool c1_control = byte == 0xC2 && static_cast<uint8_t>(valid[i + 1]) < 0xA0;
    if (c1_control) byte = static_cast<uint8_t>(valid[++i]);
    if (c1_control || byte < 0x20 || byte == 0x7F) {
      absl::StrAppendFormat(&printable, "\\x%02x", byte);
    } else {
      printable.push_back(valid[i]);
    }
  }
  return printable;
}

std::string PrintableAscii(absl::string_view text) {
  std::string printable;
  for (const char c : text) {
    if (absl::ascii_isprint(c)) {
      printable.push_back(c);
    } else {
      absl::StrAppendFormat(&printable, "\\x%02x", static_cast<uint8_t>(c));
    }
  }
  return printable;
}

std::vector<absl::string_view> ListItems(const std::vector<std::string>& lists) {
  std::vector<absl::string_view> items;
  for (const std::string& list : lists) {
    for (absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      items.push_back(absl::StripAsciiWhitespace(item));
    }
  }
  return items;
}

}  // namespace cristat
