#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>

#include "absl/strings/str_cat.h"
#include "agent/history/blocks/block_builder.h"
#include "agent/history/disk/reader.h"
#include "agent/history/disk/writer.h"

namespace cristat::test {

inline constexpr WallTime kMidnight = FromUnixSeconds(1'767'571'200);
inline constexpr double kMebibyte = 1 << 20;

// A Deployment's pod with the one container "app". Its rows are given a second after kMidnight.
struct MadeUpPod {
  std::string namespace_name = "shop";
  std::string deployment = "web";
  std::string suffix = "1";
  int64_t first = 0;
  int64_t end = INT64_MAX;
  std::function<void(int64_t age, Figures& figures)> shape = [](int64_t, Figures&) {};
  std::string kind = "Deployment";
  std::string process;
  std::function<const char*(int64_t second)> role;  // Optional: the label of that name.

  std::string Name() const { return deployment + "-" + suffix; }

  void AddRows(int64_t second, Moment& moment) const {
    if (second < first || second >= end) return;
    Figures figures;
    figures.Set(Figure::kCpu, 0.1);
    figures.Set(Figure::kWorkingSet, 100 * kMebibyte);
    shape(second - first, figures);
    Entity pod{Entity::Kind::kPod,
               namespace_name,
               Name(),
               Name(),
               absl::StrCat(Name(), "/", first),
               kMidnight + first * 1s,
               {{"app", deployment}},
               false,
               {kind, deployment},
               "Burstable"};
    if (role) pod.labels.emplace_back("role", role(second));
    moment.rows.push_back({MakeEntity(pod), figures});
    moment.rows.push_back({MakeEntity({Entity::Kind::kContainer, namespace_name, Name(), "app",
                                       absl::StrCat(Name(), first), pod.created_at}),
                           figures});
    if (process.empty()) return;
    moment.rows.back().processes =
        std::make_shared<Sample<Processes>>(Sample<Processes>{{{{1, process}}}, moment.time});
  }

  Event OomKill(int64_t second, double limit) const {
    return {.time = kMidnight + second * 1s,
            .kind = EventKind::kOomKill,
            .namespace_name = namespace_name,
            .pod = Name(),
            .container = "app",
            .pod_labels = {{"app", deployment}},
            .figures = {{EventFigure::kKills, 1}, {EventFigure::kMemoryLimit, limit}},
            .workload = {kind, deployment}};
  }
};

// A node's recording in a folder of its own, written by the real writer. It lacks the seconds of
// `gap`.
class MadeUpRecording {
 public:
  MadeUpRecording(const std::vector<MadeUpPod>& pods, int64_t seconds,
                  const std::vector<Event>& events = {}, std::pair<int64_t, int64_t> gap = {}) {
    EXPECT_NE(mkdtemp(folder.data()), nullptr);
    const auto writer =
        history::Writer::Open(
            folder, std::make_shared<history::SpaceBudget>(history::SizeLimits{.free_share = 0}))
            .value();
    history::BlockBuilder builder;
    for (int64_t second = 0; second < seconds; ++second) {
      if (second >= gap.first && second < gap.second) {
        if (builder.moments() > 0) {
          EXPECT_TRUE(writer->Append(history::Pack(builder.Take())).ok());
        }
        continue;
      }
      Moment moment{kMidnight + second * 1s, kMidnight + second * 1s};
      moment.rows.emplace_back(Row{MakeEntity({.name = "host"})}).figures.Set(Figure::kCpu, 2.0);
      for (const MadeUpPod& pod : pods) pod.AddRows(second, moment);
      builder.Add(moment);
      for (const Event& event : events) {
        if (event.time == moment.time) builder.Add(event);
      }
      if (second % 60 != 59 && second + 1 < seconds) continue;
      EXPECT_TRUE(writer->Append(history::Pack(builder.Take())).ok());
    }
  }
  MadeUpRecording(const MadeUpRecording&) = delete;
  ~MadeUpRecording() { std::filesystem::remove_all(folder); }

  history::Reader Open() const { return history::Reader(history::Folder::Open(folder).value()); }

  void DropSeconds() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (!entry.path().filename().string().starts_with("summaries")) remove(entry.path());
    }
  }

  // The journal stays whole.
  void KeepOnlyEventsOfSummaries() const {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("seconds")) remove(entry.path());
      if (name.starts_with("summaries")) {
        rename(entry.path(), folder + "/events" + name.substr(name.find('-')));
      }
    }
  }

  std::string folder = testing::TempDir() + "made-up-XXXXXX";
};

}  // namespace cristat::test
