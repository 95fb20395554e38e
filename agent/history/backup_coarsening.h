#pragma once

#include "agent/history/backup.h"

// The ways to make a backup smaller that leave its spans as they are. None lowers the advice for
// the time that the backup covers. Each returns whether it changed anything.
namespace cristat {

// A range that overlaps a merged profile gets all of it, so this stays near the week of
// `recommend`.
inline constexpr int kMaxMergedDays = 8;

// Merges each key's profiles within runs of so many UTC days, counted from the epoch.
bool MergeDays(Backup& backup, int days);

// Drops the profiles of pods that had no workload and have ended. They get no advice, and
// Backup::finished_pods keeps when they ran.
bool DropFinishedPods(Backup& backup);

// Later steps lose more.
inline constexpr int kCoarseningSteps = 5;
bool Coarsen(Backup& backup, int step);

}  // namespace cristat
