// A frame goes to its Protobuf message and back.

#include "agent/history/frame_codec.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "agent/history/members.h"
#include "tests/support/all_views.h"

namespace cristat::test {
namespace {

namespace wire = frame::v1;
using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Fills every member of a frame by chance, but keeps what views take for granted.
class RandomFrames {
 public:
  explicit RandomFrames(uint64_t seed) : random_(seed) {}

  Frame Next() {
    keys_.clear();
    Frame frame;
    Fill(frame);
    return frame;
  }

 private:
  uint64_t Below(uint64_t end) { return random_() % end; }

  template <history::Described Struct>
  void Fill(Struct& value) {
    history::ForEachMember<Struct>([&](auto member) { Fill(value.*member.pointer); });
    if constexpr (std::is_same_v<Struct, Network>) {
      if (value.interfaces.empty()) Fill(value.interfaces.emplace_back());
    } else if constexpr (std::is_same_v<Struct, Inventory>) {
      Fill(value.groups.emplace_back());
      value.groups.front().target.role = Role::kNode;
      for (SystemContainer& system : value.system_containers) system.group %= value.groups.size();
      value.Index();
    }
  }

  void Fill(Key& key) {
    key = keys_.emplace_back(Key{static_cast<uint32_t>(keys_.size()), random_()});
  }
  void Fill(Role& role) { role = static_cast<Role>(Below(5)); }
  void Fill(Container::State& state) { state = static_cast<Container::State>(Below(4)); }
  void Fill(WallTime& time) {
    int64_t nanos = 0;
    Fill(nanos);
    time = FromUnixNanos(nanos);
  }
  void Fill(bool& flag) { flag = Below(4) != 0; }
  void Fill(uint32_t& number) { number = Below(3); }
  void Fill(uint64_t& number) {
    number = Below(20) == 0 ? kUnlimited : random_() >> 1 >> Below(64);
  }
  void Fill(int64_t& time) { time = static_cast<int64_t>(random_() >> 4); }
  void Fill(MonoTime& time) { time = MonoTime(Duration(random_() >> 4)); }
  void Fill(std::floating_point auto& number) { number = static_cast<float>(Below(100'000)) / 700; }

  // There are few texts, so that names often meet.
  void Fill(std::string& text) {
    constexpr const char* kTexts[] = {"",       "a",        "a", "web", "/x.scope/container",
                                      "\"\\\n", "caf\u00e9"};
    text = kTexts[Below(std::size(kTexts))];
  }

  void Fill(Labels::value_type& label) {
    Fill(label.first);
    Fill(label.second);
  }

  template <typename T>
  void Fill(std::optional<T>& value) {
    if (Below(5) != 0) Fill(value.emplace());
  }

  template <typename List>
  requires requires(List list) { list.emplace_back(); }
  void Fill(List& list) {
    for (uint64_t left = Below(4); left > 0; --left) Fill(list.emplace_back());
  }

  template <typename T>
  void Fill(std::shared_ptr<const T>& pointer) {
    auto value = std::make_shared<T>();
    Fill(*value);
    pointer = std::move(value);
  }

  template <typename Value>
  void Fill(NodeSample<Value>& sample) {
    Sample<Value> filled;
    Fill(filled);
    if (Below(5) != 0) sample = std::make_shared<Sample<Value>>(std::move(filled));
  }

  template <typename Value>
  void Fill(Sample<Value>& sample) {
    Fill(static_cast<Value&>(sample));
    Fill(sample.time);
    sample.vanished = Below(20) == 0;
  }

  template <typename Value>
  void Fill(Table<Value>& table) {
    for (auto* part : {&table.main, &table.node, &table.runtime}) {
      if (Below(3) == 0) continue;
      auto samples = std::make_shared<Samples<Value>>();
      const uint64_t share = Below(4);  // A part may be there and be empty.
      for (const Key key : keys_) {
        if (Below(3) < share) Fill(samples->Emplace(key));
      }
      *part = std::move(samples);
    }
  }

  std::mt19937_64 random_;
  std::vector<Key> keys_;
};

wire::Frame Encoded(const Frame& frame) {
  wire::Frame message;
  history::Encode(frame, message);
  return message;
}

TEST(FrameCodec, EveryViewOfTheCopyEqualsThatOfTheOriginal) {
  RandomFrames frames(1);
  std::map<std::string, std::set<std::string>> seen;
  for (int round = 0; round < 100; ++round) {
    const Frame original = frames.Next();
    const std::string bytes = Encoded(original).SerializeAsString();
    wire::Frame parsed;
    ASSERT_TRUE(parsed.ParseFromString(bytes));
    const absl::StatusOr<Frame> copy = history::Decode(parsed);
    ASSERT_TRUE(copy.ok()) << copy.status();

    const auto views = AllViews(*copy);
    for (const auto& [name, text] : AllViews(original)) {
      ASSERT_EQ(views.at(name), text) << name << " in round " << round;
      seen[name].insert(text);
    }
    ASSERT_TRUE(Encoded(*copy).SerializeAsString() == bytes) << "round " << round;
  }
  for (const auto& [name, texts] : seen) EXPECT_GT(texts.size(), 40) << name << " shows too little";
}

void AddFieldsOf(const Descriptor* type, std::set<std::string>& names) {
  for (int i = 0; i < type->field_count(); ++i) {
    const FieldDescriptor* field = type->field(i);
    if (names.insert(field->full_name()).second && field->message_type() != nullptr)
      AddFieldsOf(field->message_type(), names);
  }
}

void EraseFieldsSetIn(const Message& message, std::set<std::string>& names) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    names.erase(field->full_name());
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) EraseFieldsSetIn(reflection.GetMessage(message, field), names);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      EraseFieldsSetIn(reflection.GetRepeatedMessage(message, field, i), names);
    }
  }
}

TEST(FrameCodec, EveryFieldOfTheMessageHasAMember) {
  std::set<std::string> unused;
  AddFieldsOf(wire::Frame::descriptor(), unused);
  RandomFrames frames(2);
  for (int round = 0; round < 20; ++round) EraseFieldsSetIn(Encoded(frames.Next()), unused);
  EXPECT_THAT(unused, testing::IsEmpty());
}

TEST(FrameCodec, ASnapshotKeepsItsAgent) {
  wire::Snapshot message;
  history::Encode(
      {.agent = {"1.2", 64, "/run/\xff", true, {{"socket", "gone", "mend", true}}, "/var"}},
      message);
  const AgentStatus agent = history::Decode(message).value().agent;
  EXPECT_THAT(
      agent, testing::FieldsAre(
                 "1.2", 64, "/run/\xff", true,
                 testing::ElementsAre(testing::FieldsAre("socket", "gone", "mend", true)), "/var"));
}

TEST(FrameCodec, AMessageThatViewsCouldNotUseIsRefused) {
  const auto refusal = [](auto spoil) {
    wire::Frame message;
    message.add_published("network.MAIN");
    spoil(message);
    const absl::Status status = history::Decode(message).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    return std::string{status.message()};
  };
  using testing::HasSubstr;
  EXPECT_THAT(refusal([](wire::Frame& f) { f.mutable_inventory()->add_pods(); }),
              HasSubstr("without a sandbox"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.mutable_inventory()->add_ended(); }),
              HasSubstr("ended container"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.mutable_inventory()->add_system_containers(); }),
              HasSubstr("system container"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.mutable_inventory()->set_generation(1); }),
              HasSubstr("for the node"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.add_network(); }), HasSubstr("without an interface"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.add_cpu(); }), HasSubstr("no known collector"));
  EXPECT_THAT(
      refusal([](wire::Frame& f) { f.add_cpu()->mutable_stamp()->set_slot(history::kMaxSlots); }),
      HasSubstr("too many"));
  EXPECT_THAT(refusal([](wire::Frame& f) { f.mutable_load()->set_average1(NAN); }),
              HasSubstr("not finite"));
}

}  // namespace
}  // namespace cristat::test
