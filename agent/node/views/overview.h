#pragma once

#include "agent/model/frame_source.h"
#include "proto/overview.pb.h"

namespace cristat {

// Makes the reply of /cristat.v1.Agent/Overview: the node, its running pods and their containers.
v1::Overview MakeOverview(const Snapshot& snapshot);

}  // namespace cristat
