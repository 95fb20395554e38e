#include "agent/node/app/scraper.h"

#include <algorithm>
#include <boost/asio/post.hpp>

#include "absl/container/flat_hash_map.h"

namespace cristat::app {
namespace {

// Most pages of a round have come by then, and the pusher has yet to take the frame.
constexpr Duration kPublishDelay = 100ms;

// A container that has not answered for longer is taken to be failing.
constexpr Duration kStartTime = 1min;

}  // namespace

void Scraper::Update(std::vector<ScrapedPod> pods, bool is_due, Duration window) {
  boost::asio::post(io_, [this, pods = std::move(pods), is_due, window]() mutable {
    window_ = window;
    SetPods(std::move(pods));
    if (is_due) ReadAll();
  });
}

void Scraper::SetPods(std::vector<ScrapedPod> pods) {
  absl::flat_hash_map<uint64_t, const ScrapedPod*> wanted;
  for (const ScrapedPod& pod : pods) wanted[pod.key.serial] = &pod;
  const size_t count = tracks_.size();
  absl::erase_if(tracks_, [&](const auto& entry) {
    const auto same = wanted.find(entry.first);
    return same == wanted.end() || same->second->target != entry.second.pod.target ||
           same->second->ip != entry.second.pod.ip;
  });
  if (tracks_.size() != count) Publish();
  for (ScrapedPod& pod : pods) {
    const auto [entry, is_new] = tracks_.try_emplace(pod.key.serial);
    Track& track = entry->second;
    if (is_new) {
      track.reader = std::make_shared<PageReader>(
          io_, pod.ip, pod.target, std::bind_front(&Scraper::Take, this, std::ref(track)));
      for (const std::string& name : pod.target.names) {
        track.meters.emplace_back(name, period_, pod.target.names.size());
      }
    }
    track.pod = std::move(pod);
  }
}

void Scraper::ReadAll() {
  const MonoTime soon = MonoNow() + period_;
  for (auto& [serial, track] : tracks_) {
    if (track.pod.newest_container == 0) {
      Take(track, absl::UnavailableError("none of its containers runs"));
    } else if (!track.reader->Read() && !track.meters.front().metric().IsFresh(soon)) {
      // The cause of an earlier failure says more, since that is what used up the share.
      const std::string earlier = track.meters.front().metric().failure;
      Take(track, absl::UnavailableError(
                      earlier.empty() ? "its page takes more than its share of the agent's CPU"
                                      : earlier));
    }
  }
}

void Scraper::Take(Track& track, const absl::StatusOr<Page>& page) {
  const uint64_t container = track.pod.newest_container;
  const bool has_restarted =
      page.ok() && std::exchange(track.read_container, container) != container;
  AppUsage usage;
  usage.metrics.reserve(track.meters.size());
  for (size_t i = 0; i < track.meters.size(); ++i) {
    AppMeter& meter = track.meters[i];
    page.ok() ? meter.Add(page->families[i], page->time, has_restarted, window_)
              : meter.Fail(std::string{page.status().message()});
    track.has_had_value |= meter.metric().kind != AppMetric::kUnknown;
    usage.metrics.push_back(meter.metric());
  }
  usage.is_starting = !track.has_had_value && WallNow() - track.pod.started_at < kStartTime;
  track.usage = std::make_shared<const AppUsage>(std::move(usage));
  if (std::exchange(will_publish_, true)) return;
  net::RunAfter(io_, kPublishDelay, [this] {
    will_publish_ = false;
    Publish();
  });
}

void Scraper::Publish() {
  Samples<AppSample> samples;
  const WallTime now = WallNow();
  for (const auto& [serial, track] : tracks_) {
    if (track.usage) samples.Emplace(track.pod.key, Sample<AppSample>{{track.usage}, now});
  }
  publisher_.Publish(&Frame::app_metrics, std::move(samples));
}

}  // namespace cristat::app
