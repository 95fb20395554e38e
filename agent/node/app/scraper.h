#pragma once

#include <boost/asio/io_context.hpp>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "agent/model/app_meter.h"
#include "agent/net/io_thread.h"
#include "agent/node/app/page_reader.h"
#include "agent/node/sampling/publisher.h"

namespace cristat::app {

// A running pod whose page is to be read.
struct ScrapedPod {
  Key key;
  std::string ip;
  AppTarget target;
  uint64_t newest_container = 0;  // Its Key::serial, which rises with each restart.
  WallTime started_at;            // Of that container.
};

// Reads the pods' pages, all at once on a thread of its own, and publishes Frame::app_metrics.
class Scraper {
 public:
  Scraper(Publisher& publisher, Duration period) : publisher_(publisher), period_(period) {}

  // Drops all other pods, and with `is_due` begins to read these. It does not wait for that.
  void Update(std::vector<ScrapedPod> pods, bool is_due, Duration window);

 private:
  struct Track {
    ~Track() { reader->Close(); }

    ScrapedPod pod;
    std::shared_ptr<PageReader> reader;
    std::vector<AppMeter> meters;
    uint64_t read_container = 0;  // ScrapedPod::newest_container at the last good read.
    bool has_had_value = false;
    std::shared_ptr<const AppUsage> usage;
  };

  void SetPods(std::vector<ScrapedPod> pods);
  void ReadAll();
  void Take(Track& track, const absl::StatusOr<Page>& page);
  void Publish();

  Publisher& publisher_;
  const Duration period_;
  boost::asio::io_context io_{1};

  // Only `thread_` uses these.
  absl::node_hash_map<uint64_t, Track> tracks_;  // By Key::serial.
  Duration window_{};
  bool will_publish_ = false;

  net::IoThread thread_{"app-pages", io_};
};

}  // namespace cristat::app
