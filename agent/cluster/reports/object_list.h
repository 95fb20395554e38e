#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/cluster/metrics/wire.h"

namespace cristat::cluster {

// Ordinary Kubernetes objects of one kind, which are worked out together and then served for a
// while. Each has only metadata and a status.
struct ObjectList {
  struct Object {
    std::string namespace_name;
    std::string name;
    Labels labels;
    WallTime created_at;
    WallTime changed_at;             // For a column of the format "age".
    std::string status;              // A JSON object.
    std::vector<std::string> cells;  // For the other columns after the name.
  };

  // Answers a get or a list, as objects or as a table.
  net::Response Answer(const ApiRequest& request, WallTime now) const;

  const char* kind = "";
  std::span<const TableColumn> columns;
  std::vector<Object> objects;  // Sorted by namespace.

  // For kubectl to print, by namespace. The empty one stands for any.
  std::map<std::string, std::string> warnings;
};

// Joins the parts that are not empty into the name of an object, as in "deployment.web.app".
std::string ObjectName(std::initializer_list<absl::string_view> parts);

}  // namespace cristat::cluster
