#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "agent/model/spans.h"

namespace cristat::cluster::archive {

// A file has either summaries or seconds. Used as an index.
enum Kind : uint8_t { kSummaries, kSeconds };
inline constexpr Kind kKinds[] = {kSummaries, kSeconds};

// What a file's index says of a block, which has the format of a recording's.
struct BlockEntry {
  uint32_t offset = 0;  // Of its header in the file. Set only by reading an index.
  uint32_t size = 0;    // This and `checksum` are as in history::BlockHeader.
  uint32_t checksum = 0;
  TimeRange span;
  Spans gaps;  // The seconds of `span` that were not recorded.
};

// All that one node had recorded of `span`, which may be nothing. One query to its agent makes one
// part, and a file holds the parts of many nodes.
struct Part {
  std::string node;
  Kind kind = kSummaries;
  TimeRange span;
  std::vector<uint32_t> namespaces;  // The NamespaceHash of each that has a pod in the blocks.
  std::vector<BlockEntry> blocks;
  std::string bytes;  // The blocks themselves. Empty in a part that was read from an index.
};

uint32_t NamespaceHash(absl::string_view name);

}  // namespace cristat::cluster::archive
