#include "agent/node/flight_recorder.h"

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/base/thread.h"

namespace cristat {
namespace {

// How far into each second the frame is taken. That second's sweeps have ended by then.
constexpr Duration kFrameOffset = 300ms;

}  // namespace

FlightRecorder::FlightRecorder(Options options, Store& store)
    : options_(std::move(options)), store_(store) {
  if (!options_.folder.empty()) {
    queue_.emplace(options_.folder, options_.limits, [this](auto carryover) {
      store_.Inherit(std::move(carryover));
      has_carryover_ = true;
    });
  }
  if (options_.posts_events) poster_.emplace(options_.kubeconfig, store_.Latest()->node_name);
  if (options_.HasWork()) thread_ = StartThread("record", [this] { Run(); });
}

FlightRecorder::~FlightRecorder() {
  stop_.set_value();
  if (thread_.joinable()) thread_.join();
}

void FlightRecorder::Run() {
  const Instant start = Instant::Now();
  std::function<void(history::PackedBlock)> push;
  if (queue_) push = [this](history::PackedBlock block) { queue_->Push(std::move(block)); };
  history::Recorder recorder(start, std::move(push), options_.limits);
  recorder.AwaitCauses(options_.has_server);
  bool has_begun = false;
  // The first second is left out, because it has no rates yet.
  for (MonoTime next = start.mono + 1s + kFrameOffset; true; next += 1s) {
    const bool is_last = stopped_.wait_until(next) != std::future_status::timeout;
    if (is_last && !recorder.awaits_cause()) break;
    // An exit that still waits for its cause needs one more second to be recorded in.
    if (is_last) recorder.AwaitCauses(false);
    std::this_thread::sleep_until(next);
    const Instant now = Instant::Now();
    // A second that was missed stays a gap, and so do those whose samples are old.
    const Duration late = (now.mono - next) % 1s;
    next = now.mono - late;
    const auto frame = has_begun ? store_.Latest() : store_.LatestComplete();
    if (!frame || store_.IsStalled()) {
      recorder.Flush();
    } else {
      has_begun = true;
      if (has_carryover_.exchange(false)) recorder.Inherit(store_.InputsForSweep().carryover);
      for (const Event& event :
           recorder.Add(*frame, {now.wall - late, next},
                        queue_ ? queue_->TakeEvents() : std::vector<Event>())) {
        Announce(event, frame->node_name);
      }
    }
    if (is_last) break;
  }
  recorder.Flush();
}

void FlightRecorder::Announce(const Event& event, const std::string& node_name) {
  Log(absl::StrCat("event ", event.kind.name(), ": ", event.pod.empty() ? node_name : event.Path(),
                   ": ", event.Text()));
  if (poster_ && event.is_warning) poster_->Post(event);
}

}  // namespace cristat
