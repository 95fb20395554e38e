#include "agent/base/text.h"

#include <utf8cpp/utf8.h>

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace cristat {

std::string ValidUtf8(absl::string_view text) {
  if (utf8::is_valid(text.begin(), text.end())) return std::string(text);
  std::string valid;
  valid.reserve(text.size());
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string Printable(absl::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::string printable;
  for (auto at = valid.begin(); at != valid.end();) {
    // Terminals also obey U+0080 to U+009F.
    if (const uint32_t c = utf8::next(at, valid.end()); c < 0x20 || (c >= 0x7F && c < 0xA0)) {
      absl::StrAppendFormat(&printable, "\\x%02x", c);
    } else {
      utf8::append(c, std::back_inserter(printable));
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

std::string ShellWord(absl::string_view text) {
  const bool is_plain = !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::string_view("-_./=:@").find(c) != std::string::npos;
  });
  return is_plain ? std::string(text)
                  : absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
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
