#include "agent/history/group_sums.h"

#include <algorithm>

namespace cristat::history {
namespace {

constexpr Figure kSummed[] = {Figure::kCpu, Figure::kWorkingSet, Figure::kDisk, Figure::kReadRate,
                              Figure::kWriteRate};

}  // namespace

bool HasOnlyKills(const Row& row) {
  const auto is_absent = [&](const FigureInfo& info) {
    return info.figure == Figure::kOomKills || info.figure == Figure::kNewOomKills ||
           !row.figures[info.figure];
  };
  return row.entity->kind == Entity::Kind::kPod && row.figures[Figure::kOomKills] &&
         std::ranges::all_of(kFigures, is_absent);
}

std::shared_ptr<const Entity> SummedGroupOf(const std::shared_ptr<const Entity>& member,
                                            query::v1::Query::Fold fold) {
  if (member->kind == Entity::Kind::kNode) return member;
  return GroupOf(*member, fold == query::v1::Query::WORKLOAD ? Entity::Kind::kWorkload
                                                             : Entity::Kind::kNamespace);
}

void GroupSums::Add(const std::shared_ptr<const Entity>& group, const Figures& part) {
  const auto [place, is_new] = places_.try_emplace(group->key, rows_.size());
  if (is_new) rows_.push_back({group});
  Figures& sums = rows_[place->second].figures;
  for (const Figure figure : kSummed) {
    const Value before = is_new ? 0 : sums[figure];
    const Value more = part[figure];
    const double unit = InfoOf(figure).unit;
    sums.Set(figure,
             before && more ? TimesUnit(std::round((*before + *more) / unit), unit) : Value());
  }
}

std::vector<Row> GroupSums::Take() {
  places_.clear();
  return std::exchange(rows_, {});
}

}  // namespace cristat::history
