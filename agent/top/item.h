#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "agent/model/subject.h"

namespace cristat::top {

using Value = std::optional<double>;

// Describes one number that `top` knows of the node, a pod or a container.
struct Field {
  // Says how a namespace gets its value from its pods.
  enum Total : uint8_t {
    kSum,               // The sum is absent if any pod's value is.
    kSumOfKnown,        // A pod without a value adds nothing.
    kSumOfOwnNetworks,  // This is like kSum, but leaves out the pods on the host's network.
    kWorst,
  };

  absl::string_view json_key;
  Value (*read)(const Subject&);
  Total total;
  bool is_integer = false;
};

// This is one row of `top`: the node, a namespace, a pod or a container. The frame must outlive it.
struct Item {
  std::string path;  // It is such as "NAMESPACE/POD/CONTAINER", and empty for the node.
  std::string namespace_name;
  std::string name;
  std::string id;
  std::optional<Subject> subject;  // A namespace has none.
  std::vector<Subject> pods;       // Only a namespace has these.
  std::vector<Item> children;

  Value Read(const Field& field) const;
};

}  // namespace cristat::top
