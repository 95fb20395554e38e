#pragma once

#include <rapidjson/document.h>

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "agent/base/clock.h"

// Helpers that read the API server's JSON. What is missing or of another type reads as empty.
// Compare a Json only with text: in C++20, RapidJSON's `==` with a number or a bool never returns.
namespace cristat::kube {

using Json = rapidjson::Value;

// Leaves the document null after an error. It iterates, so that no depth of nesting overflows the
// stack.
inline void Parse(absl::string_view json, rapidjson::Document& document) {
  document.Parse<rapidjson::kParseIterativeFlag>(json.data(), json.size());
}

// Member(pod, "spec", "nodeName") is pod.spec.nodeName, or null.
template <typename... Keys>
const Json& Member(const Json& object, const char* key, Keys... further) {
  static const Json kAbsent;
  if (!object.IsObject()) return kAbsent;
  const auto member = object.FindMember(key);
  if (member == object.MemberEnd()) return kAbsent;
  if constexpr (sizeof...(further) == 0) {
    return member->value;
  } else {
    return Member(member->value, further...);
  }
}

inline std::string Text(const Json& value) {
  return value.IsString() ? std::string(value.GetString(), value.GetStringLength()) : "";
}

inline std::string MetadataText(const Json& object, const char* key) {
  return Text(Member(object, "metadata", key));
}

inline Json::ConstArray Elements(const Json& array) {
  static const Json kEmpty(rapidjson::kArrayType);
  return (array.IsArray() ? array : kEmpty).GetArray();
}

inline Json::ConstObject Members(const Json& object) {
  static const Json kEmpty(rapidjson::kObjectType);
  return (object.IsObject() ? object : kEmpty).GetObject();
}

inline std::vector<std::string> Texts(const Json& array) {
  std::vector<std::string> texts;
  for (const Json& value : Elements(array)) texts.push_back(Text(value));
  return texts;
}

// Returns 0 if the value is no port.
inline uint16_t Port(const Json& value) {
  return value.IsUint() && value.GetUint() <= UINT16_MAX ? value.GetUint() : 0;
}

// Returns kEpoch if the value is no time.
inline WallTime Timestamp(const Json& value) {
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, Text(value), &time, nullptr) ? absl::ToChronoTime(time)
                                                                          : kEpoch;
}

// Returns the object's condition of that type, such as "Ready", or null unless its status is True.
inline const Json* TrueCondition(const Json& object, absl::string_view type) {
  for (const Json& condition : Elements(Member(object, "status", "conditions"))) {
    if (Text(Member(condition, "type")) == type && Text(Member(condition, "status")) == "True") {
      return &condition;
    }
  }
  return nullptr;
}

}  // namespace cristat::kube
