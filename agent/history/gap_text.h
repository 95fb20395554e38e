#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/model/coverage.h"

// Says in words what an answer about a cluster lacks. The texts hold names as they came.
namespace cristat::history {

// Returns a line for each cause, such as "no data from a, b (its agent was down) for
// shop/deployment/web, from … to …". There are at most five, however many gaps there are.
std::vector<std::string> DescribeGaps(std::span<const Gap> gaps);

// Returns one text without names of workloads or times, for the live view.
std::string DescribeCauses(std::span<const Gap> gaps);

}  // namespace cristat::history
