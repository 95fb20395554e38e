#include "agent/cluster/join/admission.h"

#include "agent/base/text.h"
#include "agent/cluster/join/block_admission.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/span_messages.h"

namespace cristat::cluster {
namespace {

using query::v1::Query;

constexpr size_t kMaxSpans = 20'000;
constexpr size_t kMaxFaultBytes = 256;

// The work on an event or a profile, for JoinBudget::Spend.
constexpr size_t kCostOfItem = 10;

class Admission {
 public:
  Admission(const AdmissionRules& rules, const std::string& node, JoinBudget& budget)
      : rules_(rules), budget_(budget), answer_{node}, blocks_(rules, budget, answer_) {}

  // A piece of another topic is passed over.
  absl::Status Add(query::v1::Answer& piece) {
    absl::Status status = AddSpans(piece.recorded_spans(), answer_.recorded);
    status.Update(AddSpans(piece.summed_spans(), answer_.summed));
    if (!piece.recording_fault().empty()) {
      answer_.recording_fault = ValidUtf8(piece.recording_fault().substr(0, kMaxFaultBytes));
    }
    const Query::Topic topic = rules_.query.topic();
    if (topic == Query::EVENTS) {
      for (const auto& message : piece.events()) AddEvent(history::Decode(message));
    } else if (topic == Query::PROFILES) {
      for (const auto& message : piece.profiles()) AddProfile(query::Decode(message));
    } else {
      for (auto& block : *piece.mutable_blocks()) status.Update(blocks_.AddRows(block));
      for (auto& block : *piece.mutable_sums()) status.Update(blocks_.AddSums(block));
    }
    return status;
  }

  AdmittedAnswer Finish() {
    answer_.summed.Remove(blocks_.altered());
    return std::move(answer_);
  }

 private:
  absl::Status AddSpans(const google::protobuf::RepeatedField<int64_t>& pairs, Spans& spans) {
    if (pairs.empty()) return absl::OkStatus();
    span_count_ += pairs.size() / 2 + 1;
    if (span_count_ > kMaxSpans) return absl::DataLossError("its recording has too many gaps");
    budget_.Hold(pairs.size() * sizeof(TimeRange));
    spans.Add(query::DecodeSpans(pairs).Within(rules_.selection.range));
    return absl::OkStatus();
  }

  void AddEvent(Event event) {
    const query::Selection& selection = rules_.selection;
    if (!budget_.Spend(kCostOfItem) || !selection.range.Overlaps(event.time, event.time)) return;
    event.node = answer_.node;
    event.display_name.clear();  // It would take the place of the pod's name.
    if (event.pod.empty() && !event.namespace_name.empty()) return;
    if (!rules_.directory->Admit(answer_.node, event) || !selection.Selects(event)) return;
    budget_.Hold(answer_.events.emplace_back(HeldEvent::Of(event)).bytes());
  }

  void AddProfile(std::pair<ProfileKey, Profile> decoded) {
    auto& [key, profile] = decoded;
    const TimeRange range = rules_.selection.range;
    const bool is_in_range = profile.spans.empty() || range.Overlaps(profile.spans.front().since,
                                                                     profile.spans.back().until);
    if (budget_.Spend(kCostOfItem) && is_in_range &&
        rules_.directory->Admit(answer_.node, key, profile) &&
        IsOfSelectedWorkload(rules_.selection, key)) {
      budget_.Hold(answer_.profiles.emplace_back(HeldProfile::Of(key, profile)).bytes());
    }
  }

  const AdmissionRules& rules_;
  JoinBudget& budget_;
  AdmittedAnswer answer_;
  BlockAdmission blocks_;
  size_t span_count_ = 0;
};

}  // namespace

HeldEvent HeldEvent::Of(const Event& event) {
  history::stored::Event message;
  history::Encode(event, message);
  return {event.time, event.node, message.SerializeAsString()};
}

HeldProfile HeldProfile::Of(const ProfileKey& key, const Profile& profile) {
  query::v1::Profile message;
  query::Encode(key, profile, message);
  return {key, profile.spans.empty() ? profile.newest_created_at : profile.spans.front().since,
          profile.newest_created_at, message.SerializeAsString()};
}

bool IsOfSelectedWorkload(const query::Selection& selection, const ProfileKey& key) {
  const PodFilter& pods = selection.pods;
  const Workload& wanted = pods.workload;
  // These may name a part of a workload, which the agent has picked.
  const bool is_open = wanted.kind.empty() || wanted.kind == "Pod" || wanted.kind == "Job" ||
                       wanted.kind == "ReplicaSet";
  return (pods.namespace_name.empty() || pods.namespace_name == key.namespace_name) &&
         (is_open || (NamesKind(wanted.kind, key.kind) && wanted.name == key.workload));
}

absl::StatusOr<AdmittedAnswer> AdmitAnswer(const AdmissionRules& rules, const std::string& node,
                                           absl::string_view packed, JoinBudget& budget) {
  Admission admission(rules, node, budget);
  query::Unpacker unpacker(packed);
  for (query::v1::Answer piece; budget.Spend(1);) {
    const absl::StatusOr<bool> has_piece = unpacker.Next(piece);
    if (!has_piece.ok()) return has_piece.status();
    if (!*has_piece) return admission.Finish();
    if (absl::Status status = admission.Add(piece); !status.ok()) return status;
  }
  return budget.status();
}

}  // namespace cristat::cluster
