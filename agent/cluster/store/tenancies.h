#pragma once

#include <vector>

#include "agent/cluster/store/node_entry.h"

// Merges the ledger's entries, and makes them smaller. A smaller entry may say that a workload ran
// when it did not, and never the reverse, so a gap can only grow.
namespace cristat::cluster::store {

// Returns about the memory that the entry takes, which is more than it takes when stored.
size_t WeightOf(const NodeEntry& entry);

// Adds what a replica knows of the same node. Leaves the spans of the backup alone.
void MergeEntry(const NodeEntry& other, NodeEntry& entry);

// Returns the entry with no second covered by a backup.
std::shared_ptr<NodeEntry> WithoutBackup(const NodeEntry& entry);

// Widens the tenancies' spans, and puts namespaces in place of workloads and at last anyone in
// place of namespaces, until the entries weigh at most `max_weight` or nothing more can be done.
// Those that take the most room lose detail first.
void Coarsen(const std::vector<NodeEntry*>& entries, size_t max_weight);

// Moves the tenancies of departed nodes to `nameless`, which has one entry for each combination of
// what is known of a second. That changes no workload's gaps.
void MoveTenancies(const std::vector<NodeEntry*>& departed, std::vector<NodeEntry>& nameless);

// Drops the tenancies' ranges that end before `oldest`.
void DropExpired(NodeEntry& entry, WallTime oldest);

}  // namespace cristat::cluster::store
