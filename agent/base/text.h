#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace cristat {

// Replaces each malformed UTF-8 sequence with U+FFFD. Protobuf, JSON and Prometheus clients all
// reject a whole reply for one bad byte.
std::string ValidUtf8(absl::string_view text);

// Returns valid UTF-8 with control characters written as \xNN, which is safe on one line of a
// terminal or log.
std::string Printable(absl::string_view text);

// Writes all that is not printable ASCII as \xNN, so that each byte takes one cell of a terminal.
std::string PrintableAscii(absl::string_view text);

// Returns the text in quotes, unless a shell takes it as one word without.
std::string ShellWord(absl::string_view text);

// Returns the items of a flag that takes commas and can be repeated, without blanks.
std::vector<absl::string_view> ListItems(const std::vector<std::string>& lists);

}  // namespace cristat
