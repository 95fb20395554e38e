#pragma once

#include "agent/cluster/archive/answers.h"
#include "agent/cluster/archive/catalog.h"
#include "agent/cluster/archive/volume.h"
#include "proto/query.pb.h"

namespace cristat::cluster::archive {

// A query for HISTORY, with the arguments of Archive::Ask and the files that the Catalog names.
struct ReadRequest {
  query::v1::Query query;
  std::string node;
  SpansByNode known;
  std::vector<FileName> files;
  MonoTime deadline;
};

// Answers from the files, for the newest nodes first. What it cannot read in time, or at all, is
// left out of the answers' spans. Runs on the thread that owns `volume`.
absl::StatusOr<Answers> ReadAnswers(const ReadRequest& request, Volume& volume, Catalog& catalog);

}  // namespace cristat::cluster::archive
