#pragma once

#include <string>

#include "agent/history/why/incident.h"
#include "agent/history/why/series.h"

namespace cristat::why {

// The closer looks that one diagnosis takes at pods and nodes. Each is a query, so they are
// counted.
class Inquiry {
 public:
  // `sources` must outlive the object. Nothing outside of `recorded` is asked for.
  Inquiry(Sources& sources, TimeRange recorded, Duration start_up)
      : sources_(sources), recorded_(recorded), start_up_(start_up) {}

  Sources& sources() const { return sources_; }
  Duration start_up() const { return start_up_; }

  // Both return an empty set if the figures cannot be had, and note why in the incident.
  SeriesSet ReadPod(const std::string& pod, const std::string& node, TimeRange range,
                    Incident& incident);
  SeriesSet ReadNode(TimeRange range, Incident& incident);

  // Returns a command line about the incident's last pod or its workload, such as "kubectl cristat
  // top -n shop web-1". It is "" if a shell would not take the names as they are.
  std::string CommandForPod(const Incident& incident, const char* verb,
                            const std::string& flags = "") const;
  std::string CommandForWorkload(const Incident& incident, const char* verb,
                                 const std::string& flags = "") const;

  // Returns the `top` that replays the incident's last pod at that time.
  std::string Replay(const Incident& incident, WallTime time) const;

 private:
  SeriesSet Read(const Scope& scope, TimeRange range, Incident& incident);
  std::string Command(const char* verb, const std::string& namespace_name, const std::string& name,
                      const std::string& flags) const;

  Sources& sources_;
  const TimeRange recorded_;
  const Duration start_up_;
  int reads_ = 0;
};

// Returns whether a shell takes the text as one word, unchanged.
bool IsPlainWord(absl::string_view text);

}  // namespace cristat::why
