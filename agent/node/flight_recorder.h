#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <string>
#include <thread>

#include "agent/history/disk/write_queue.h"
#include "agent/history/recorder.h"
#include "agent/history/recording.h"
#include "agent/kube/event_poster.h"
#include "agent/node/sampling/store.h"

namespace cristat {

// Each second, gives the latest frame to the recorder, and the events found to the log and the API
// server. Runs on a thread of its own until it is destroyed.
class FlightRecorder {
 public:
  struct Options {
    std::string folder;  // Empty if nothing is to be recorded.
    history::SizeLimits limits;
    bool posts_events = false;
    std::string kubeconfig;
    bool has_server = false;

    bool HasWork() const { return !folder.empty() || posts_events; }
    size_t Threads() const {
      return (HasWork() ? 1 : 0) + (folder.empty() ? 0 : 1) + (posts_events ? 1 : 0);
    }
  };

  // The store must outlive the object. Its sweeps should have begun just before.
  FlightRecorder(Options options, Store& store);
  ~FlightRecorder();

  // Returns whether the recording's folder was removed, which only a new mount can mend.
  bool NeedsRestart() const { return queue_ && queue_->NeedsRestart(); }

  RecordingNews news() const { return queue_ ? queue_->news() : RecordingNews(); }

 private:
  void Run();
  void Announce(const Event& event, const std::string& node_name);

  const Options options_;
  Store& store_;

  std::atomic<bool> has_carryover_ = false;  // The store has one that the recorder has yet to get.

  std::promise<void> stop_;
  const std::future<void> stopped_ = stop_.get_future();

  std::optional<history::WriteQueue> queue_;
  std::optional<kube::EventPoster> poster_;
  std::thread thread_;
};

}  // namespace cristat
