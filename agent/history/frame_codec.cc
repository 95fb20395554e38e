// Each member of a struct goes to the field of the same name, by Protobuf's reflection. So a new
// member needs a field in proto/frame.proto, and no code here.

#include "agent/history/frame_codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/history/members.h"

namespace cristat::history {
namespace {

namespace wire = frame::v1;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Label = Labels::value_type;

template <typename T>
concept Nullable = requires(T value) {
  *value;
  static_cast<bool>(value);
};

template <typename T>
concept List = !std::is_same_v<T, std::string> && requires(T list) {
  list.emplace_back();
};

// These are in the order of wire::Stamp::Part.
template <typename Value>
constexpr std::array kParts = {&Table<Value>::main, &Table<Value>::node, &Table<Value>::runtime};

std::string PartName(const FieldDescriptor* table, int part) {
  return absl::StrCat(table->name(), ".", wire::Stamp::Part_Name(part));
}

const FieldDescriptor* FindField(const Message& message, const char* name) {
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
  if (field != nullptr) return field;
  Log(absl::StrCat("proto/frame.proto has no field ", message.GetTypeName(), ".", name));
  std::abort();
}

// A struct always goes to the same type of message, so each field is looked up only once.
template <typename Struct, typename Member>
const FieldDescriptor* FieldOf(const Message& message) {
  static const FieldDescriptor* const field = FindField(message, Member::name);
  return field;
}

struct StampMember {
  static constexpr const char* name = "stamp";
};

class Encoder {
 public:
  template <Described Struct>
  static void Write(const Struct& value, Message& message) {
    ForEachMember<Struct>([&]<typename Member>(Member member) {
      Set(value.*member.pointer, FieldOf<Struct, Member>(message), message);
    });
  }

 private:
  template <typename Value>
  static wire::Stamp& Write(const Sample<Value>& sample, Message& message) {
    Write(static_cast<const Value&>(sample), message);
    auto& stamp = static_cast<wire::Stamp&>(
        *message.GetReflection()->MutableMessage(&message, FieldOf<Value, StampMember>(message)));
    stamp.set_time(ToUnixNanos(sample.time));
    stamp.set_vanished(sample.vanished);
    return stamp;
  }

  static void Write(const Label& label, Message& message) {
    static_cast<wire::Label&>(message).set_key(label.first);
    static_cast<wire::Label&>(message).set_value(label.second);
  }

  template <typename Value>
  static void Set(const Table<Value>& table, const FieldDescriptor* field, Message& frame) {
    for (int part = 0; part < std::ssize(kParts<Value>); ++part) {
      const auto& samples = table.*kParts<Value>[part];
      if (!samples) continue;
      static_cast<wire::Frame&>(frame).add_published(PartName(field, part));
      samples->ForEach([&](Key key, const Sample<Value>& sample) {
        wire::Stamp& stamp = Write(sample, *frame.GetReflection()->AddMessage(&frame, field));
        stamp.set_slot(key.slot);
        stamp.set_serial(key.serial);
        stamp.set_part(static_cast<wire::Stamp::Part>(part));
      });
    }
  }

  template <typename T>
  static void Set(const T& value, const FieldDescriptor* field, Message& message) {
    const google::protobuf::Reflection& fields = *message.GetReflection();
    if constexpr (Nullable<T>) {
      if (value) Set(*value, field, message);
    } else if constexpr (List<T>) {
      for (const auto& element : value) Set(element, field, message);
    } else if constexpr (std::is_same_v<T, bool>) {
      fields.SetBool(&message, field, value);
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      fields.SetUInt32(&message, field, value);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      fields.SetUInt64(&message, field, value);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      fields.SetInt64(&message, field, value);
    } else if constexpr (std::is_same_v<T, MonoTime> || std::is_same_v<T, WallTime>) {
      fields.SetInt64(&message, field, value.time_since_epoch().count());
    } else if constexpr (std::is_floating_point_v<T>) {
      fields.SetDouble(&message, field, value);
    } else if constexpr (std::is_enum_v<T>) {
      fields.SetEnumValue(&message, field, static_cast<int>(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      fields.SetString(&message, field, value);
    } else {
      Write(value, field->is_repeated() ? *fields.AddMessage(&message, field)
                                        : *fields.MutableMessage(&message, field));
    }
  }
};

class Decoder {
 public:
  template <Described Struct>
  void Read(const Message& message, Struct& value) {
    ForEachMember<Struct>([&]<typename Member>(Member member) {
      Get(message, FieldOf<Struct, Member>(message), value.*member.pointer);
    });
    Finish(value);
  }

  const absl::Status& status() const { return status_; }

 private:
  void Require(bool holds, absl::string_view fault) {
    if (!holds) status_.Update(absl::DataLossError(absl::StrCat("the frame has ", fault)));
  }

  // These check what views take for granted, and derive what is not stored.
  void Finish(const auto& /*value*/) {}
  void Finish(const Key& key) { Require(key.slot < kMaxSlots, "too many containers"); }
  void Finish(const Network& network) {
    Require(!network.interfaces.empty(), "a network without an interface");
  }
  void Finish(const Pod& pod) { Require(pod.sandbox != nullptr, "a pod without a sandbox"); }
  void Finish(const EndedContainer& ended) {
    Require(ended.sandbox && ended.container, "an ended container without its record");
  }
  void Finish(Inventory& inventory) {
    Require(inventory.generation == 0 || !inventory.groups.empty(), "no cgroup for the node");
    for (const SystemContainer& system : inventory.system_containers) {
      Require(system.group < inventory.groups.size(), "a system container without a cgroup");
    }
    if (status_.ok()) inventory.Index();
  }

  template <typename Value>
  const wire::Stamp& Read(const Message& message, Sample<Value>& sample) {
    Read(message, static_cast<Value&>(sample));
    const auto& stamp = static_cast<const wire::Stamp&>(
        message.GetReflection()->GetMessage(message, FieldOf<Value, StampMember>(message)));
    sample.time = FromUnixNanos(stamp.time());
    sample.vanished = stamp.vanished();
    return stamp;
  }

  static void Read(const Message& message, Label& label) {
    label = {static_cast<const wire::Label&>(message).key(),
             static_cast<const wire::Label&>(message).value()};
  }

  template <typename T>
  void Read(const Message& message, std::shared_ptr<const T>& pointer) {
    auto value = std::make_shared<T>();
    Read(message, *value);
    pointer = std::move(value);
  }

  template <typename Value>
  void Get(const Message& frame, const FieldDescriptor* field, Table<Value>& table) {
    const auto& published = static_cast<const wire::Frame&>(frame).published();
    std::array<std::shared_ptr<Samples<Value>>, kParts<Value>.size()> parts;
    for (int part = 0; part < std::ssize(parts); ++part) {
      if (std::ranges::count(published, PartName(field, part)) == 0) continue;
      table.*kParts<Value>[part] = parts[part] = std::make_shared<Samples<Value>>();
    }
    for (int i = 0; i < frame.GetReflection()->FieldSize(frame, field); ++i) {
      Sample<Value> sample;
      const wire::Stamp& stamp =
          Read(frame.GetReflection()->GetRepeatedMessage(frame, field, i), sample);
      const Key key{stamp.slot(), stamp.serial()};
      Finish(key);
      Require(wire::Stamp::Part_IsValid(stamp.part()) && parts[stamp.part()],
              "a sample from no known collector");
      if (!status_.ok()) return;
      parts[stamp.part()]->Emplace(key, std::move(sample));
    }
  }

  template <typename T>
  void Get(const Message& message, const FieldDescriptor* field, std::optional<T>& value) {
    if (message.GetReflection()->HasField(message, field)) Get(message, field, value.emplace());
  }

  template <typename T>
  void Get(const Message& message, const FieldDescriptor* field, T& value) {
    const google::protobuf::Reflection& fields = *message.GetReflection();
    if constexpr (Nullable<T>) {
      if (fields.HasField(message, field)) Read(fields.GetMessage(message, field), value);
    } else if constexpr (List<T>) {
      for (int i = 0; i < fields.FieldSize(message, field); ++i) {
        Read(fields.GetRepeatedMessage(message, field, i), value.emplace_back());
      }
    } else if constexpr (std::is_same_v<T, bool>) {
      value = fields.GetBool(message, field);
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      value = fields.GetUInt32(message, field);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      value = fields.GetUInt64(message, field);
    } else if constexpr (std::is_same_v<T, int64_t>) {
      value = fields.GetInt64(message, field);
    } else if constexpr (std::is_same_v<T, MonoTime> || std::is_same_v<T, WallTime>) {
      value = T(Duration(fields.GetInt64(message, field)));
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(fields.GetDouble(message, field));
      Require(std::isfinite(value), "a number that is not finite");
    } else if constexpr (std::is_enum_v<T>) {
      const int number = fields.GetEnumValue(message, field);
      Require(field->enum_type()->FindValueByNumber(number) != nullptr,
              "an unknown " + field->name());
      value = static_cast<T>(number);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = fields.GetString(message, field);
    } else {
      Read(fields.GetMessage(message, field), value);
    }
  }

  absl::Status status_;
};

template <typename Struct>
absl::StatusOr<Struct> DecodeAs(const Message& message) {
  Decoder decoder;
  Struct value;
  decoder.Read(message, value);
  if (!decoder.status().ok()) return decoder.status();
  return value;
}

}  // namespace

void Encode(const Frame& frame, wire::Frame& message) { Encoder::Write(frame, message); }

void Encode(const Snapshot& snapshot, wire::Snapshot& message) {
  Encoder::Write(snapshot, message);
}

std::string Serialize(const Snapshot& snapshot) {
  google::protobuf::Arena arena;
  auto& message = *google::protobuf::Arena::CreateMessage<wire::Snapshot>(&arena);
  Encode(snapshot, message);
  return message.SerializeAsString();
}

absl::StatusOr<Frame> Decode(const wire::Frame& message) { return DecodeAs<Frame>(message); }

absl::StatusOr<Snapshot> Decode(const wire::Snapshot& message) {
  return DecodeAs<Snapshot>(message);
}

}  // namespace cristat::history
