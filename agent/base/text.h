#pragma once

#include <string>
#include <string_view>

namespace cristat {

// Replaces each byte that is not part of a UTF-8 character with U+FFFD. Protobuf, JSON and
// Prometheus clients all reject a whole reply for one such byte.
std::string ValidUtf8(std::string_view text);

// Valid UTF-8 with control characters written as \xNN: safe on one line of a terminal or log.
std::string Printable(std::string_view text);

}  // namespace cristat
