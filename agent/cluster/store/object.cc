#include "agent/cluster/store/object.h"

#include <zstd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "agent/base/json_writer.h"
#include "agent/base/text.h"
#include "agent/cluster/store/layout.h"
#include "agent/history/wire/span_messages.h"
#include "proto/store.pb.h"

namespace cristat::cluster::store {
namespace {

namespace v1 = ::cristat::store::v1;
using Deltas = google::protobuf::RepeatedField<int64_t>;
using LossMessages = google::protobuf::RepeatedPtrField<v1::Loss>;

constexpr size_t kMetadataBytes = 1024;  // More than the API server adds to an object.
constexpr size_t kMaxIndexBytes = 4 << 20;

void EncodeDeltas(const Spans& spans, Deltas& deltas) {
  query::EncodeSpans(spans, deltas);
  int64_t before = 0;
  for (int64_t& second : deltas) second -= std::exchange(before, second);
}

Spans DecodeDeltas(Deltas deltas) {
  uint64_t second = 0;  // Unsigned, so that any sum is defined.
  for (int64_t& delta : deltas) delta = static_cast<int64_t>(second += delta);
  return query::DecodeSpans(deltas);
}

void EncodeLosses(const Losses& losses, LossMessages& messages) {
  for (const auto& [key, lost] : losses.by_key) {
    v1::Loss& message = *messages.Add();
    message.set_namespace_name(key.namespace_name);
    message.set_is_damage(key.is_damage);
    EncodeDeltas(lost.events, *message.mutable_event_spans());
    EncodeDeltas(lost.profiles, *message.mutable_profile_spans());
    EncodeDeltas(lost.oom_kills, *message.mutable_oom_kill_spans());
  }
}

Losses DecodeLosses(const LossMessages& messages) {
  Losses losses;
  for (const v1::Loss& message : messages) {
    losses.Add({ValidUtf8(message.namespace_name()), message.is_damage()},
               {DecodeDeltas(message.event_spans()), DecodeDeltas(message.profile_spans()),
                DecodeDeltas(message.oom_kill_spans())});
  }
  return losses;
}

void EncodeBackup(const PackedBackup& backup, v1::Backup& message, std::string& data) {
  data += backup.bytes;
  message.set_size(static_cast<uint32_t>(backup.bytes.size()));
  message.set_crc32(Crc32(backup.bytes));
  for (const std::string& name : backup.namespaces) message.add_namespaces(name);
  message.set_since(ToUnixSeconds(backup.span.since));
  message.set_until(ToUnixSeconds(backup.span.until));
  EncodeLosses(backup.losses, *message.mutable_losses());
}

// Takes the backup's bytes off `data`. Returns null if they are corrupt.
std::shared_ptr<const PackedBackup> DecodeBackup(const v1::Backup& message, absl::string_view& data,
                                                 StoredObject& stored) {
  PackedBackup backup{.bytes = std::string(data.substr(0, message.size())),
                      .span = {FromUnixSeconds(message.since()), FromUnixSeconds(message.until())},
                      .losses = DecodeLosses(message.losses())};
  data.remove_prefix(backup.bytes.size());
  for (const std::string& name : message.namespaces()) backup.namespaces.push_back(ValidUtf8(name));
  if (backup.bytes.size() == message.size() && Crc32(backup.bytes) == message.crc32()) {
    return std::make_shared<PackedBackup>(std::move(backup));
  }
  AddAsLost(backup, /*is_damage=*/true, stored.object->losses);
  stored.status = absl::DataLossError("has corrupt data");
  return nullptr;
}

void EncodeEntry(const NodeEntry& entry, v1::Node& message) {
  message.set_name(entry.name);
  message.set_uid(entry.uid);
  message.set_since(ToUnixSeconds(entry.life.since));
  if (!entry.is_open()) message.set_until(ToUnixSeconds(entry.life.until));
  message.set_can_run_agent(entry.can_run_agent);
  for (const Tenancy& tenancy : entry.tenancies) {
    v1::Node::Tenancy& encoded = *message.add_tenancies();
    encoded.set_namespace_name(tenancy.namespace_name);
    encoded.set_namespace_uid(tenancy.namespace_uid);
    encoded.set_workload_kind(tenancy.workload.kind);
    encoded.set_workload_name(tenancy.workload.name);
    EncodeDeltas(tenancy.spans, *encoded.mutable_spans());
  }
  EncodeDeltas(entry.tenancy_spans, *message.mutable_tenancy_spans());
  EncodeDeltas(entry.event_spans, *message.mutable_event_spans());
  EncodeDeltas(entry.profile_spans, *message.mutable_profile_spans());
  EncodeDeltas(entry.oom_kill_spans, *message.mutable_oom_kill_spans());
  EncodeDeltas(entry.no_kill_spans, *message.mutable_no_kill_spans());
  message.set_has_merged_tenancies(entry.has_merged_tenancies);
}

NodeEntry DecodeEntry(const v1::Node& message) {
  NodeEntry entry{.name = ValidUtf8(message.name()),
                  .uid = ValidUtf8(message.uid()),
                  .life = {FromUnixSeconds(message.since())},
                  .can_run_agent = message.can_run_agent(),
                  .tenancy_spans = DecodeDeltas(message.tenancy_spans()),
                  .event_spans = DecodeDeltas(message.event_spans()),
                  .profile_spans = DecodeDeltas(message.profile_spans()),
                  .oom_kill_spans = DecodeDeltas(message.oom_kill_spans()),
                  .no_kill_spans = DecodeDeltas(message.no_kill_spans()),
                  .has_merged_tenancies = message.has_merged_tenancies()};
  if (message.has_until()) entry.life.until = FromUnixSeconds(message.until());
  entry.tenancies.reserve(message.tenancies_size());
  for (const v1::Node::Tenancy& tenancy : message.tenancies()) {
    Spans spans = DecodeDeltas(tenancy.spans());
    if (spans.empty()) continue;
    entry.tenancies.push_back(
        {ValidUtf8(tenancy.namespace_name()),
         ValidUtf8(tenancy.namespace_uid()),
         {ValidUtf8(tenancy.workload_kind()), ValidUtf8(tenancy.workload_name())},
         std::move(spans)});
  }
  return entry;
}

std::string CompressIndex(const v1::Index& index) {
  const std::string plain = index.SerializeAsString();
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size());
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();  // The buffer is large enough for any input.
  packed.resize(size);
  return packed;
}

bool ParseIndex(const std::string& base64, v1::Index& index) {
  std::string packed;
  if (!absl::Base64Unescape(base64, &packed)) return false;
  // The values for an error and for an unknown size are the two largest.
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > kMaxIndexBytes) return false;
  std::string plain(size, '\0');
  return ZSTD_decompress(plain.data(), size, packed.data(), packed.size()) == size &&
         index.ParseFromString(plain);
}

}  // namespace

Write EncodeObject(const std::string& name, const Object& object,
                   const std::string& resource_version) {
  v1::Index index;
  std::string data;
  index.set_name(name);
  index.set_sequence(object.sequence);
  index.set_since(ToUnixSeconds(object.since));
  for (const NodeRecord& record : object.nodes) {
    v1::Node& node = *index.add_nodes();
    EncodeEntry(*record.entry, node);
    if (record.stamp) {
      node.mutable_stamp()->set_last_item(ToUnixSeconds(record.stamp->last_item));
      node.mutable_stamp()->set_last_covered(ToUnixSeconds(record.stamp->last_covered));
    }
    if (record.backup) EncodeBackup(*record.backup, *node.mutable_backup(), data);
  }
  EncodeLosses(object.losses, *index.mutable_losses());
  index.set_opened_at(ToUnixSeconds(object.opened_at));
  index.set_is_full(object.is_full);
  index.set_ends_round(object.ends_round);
  index.set_is_emptied(object.is_emptied);
  index.set_forgotten_until(ToUnixSeconds(object.forgotten_until));
  if (object.merged) EncodeBackup(*object.merged, *index.mutable_merged(), data);

  const std::string index_text = absl::Base64Escape(CompressIndex(index));
  const std::string data_text = absl::Base64Escape(data);
  std::string text = ObjectJson(kApiVersion, kKind, [&](JsonWriter& json) {
    json.Object("metadata", [&] {
      json.Text("name", name);
      if (!resource_version.empty()) json.Text("resourceVersion", resource_version);
    });
    json.Object("spec", [&] {
      json.Integer("version", kVersion);
      json.Text("index", index_text);
      json.Text("data", data_text);
    });
  });
  return {name, resource_version, std::move(text),
          index_text.size() + data_text.size() + kMetadataBytes};
}

StoredObject DecodeObject(const kube::Json& json) {
  const kube::Json& number = kube::Member(json, "spec", "version");
  const int64_t version = number.IsInt64() ? number.GetInt64() : 0;
  const std::string index_text = kube::Text(kube::Member(json, "spec", "index"));
  const std::string data_text = kube::Text(kube::Member(json, "spec", "data"));
  StoredObject stored{kube::Text(kube::Member(json, "metadata", "resourceVersion")),
                      index_text.size() + data_text.size() + kMetadataBytes};
  if (version > kVersion) {
    stored.status = absl::UnimplementedError(
        absl::StrCat("has version ", version, ", which needs a newer cristat"));
    return stored;
  }
  v1::Index index;
  if (version != kVersion || !ParseIndex(index_text, index) ||
      index.name() != kube::Text(kube::Member(json, "metadata", "name"))) {
    stored.status = absl::DataLossError("is corrupt");
    return stored;
  }
  std::string data;
  absl::Base64Unescape(data_text, &data);  // The checksums show what this fails to decode.
  absl::string_view rest = data;
  Object& object =
      stored.object.emplace(Object{.sequence = index.sequence(),
                                   .since = FromUnixSeconds(index.since()),
                                   .losses = DecodeLosses(index.losses()),
                                   .opened_at = FromUnixSeconds(index.opened_at()),
                                   .is_full = index.is_full(),
                                   .ends_round = index.ends_round(),
                                   .is_emptied = index.is_emptied(),
                                   .forgotten_until = FromUnixSeconds(index.forgotten_until())});
  for (const v1::Node& node : index.nodes()) {
    NodeRecord record{std::make_shared<NodeEntry>(DecodeEntry(node))};
    if (node.has_stamp()) {
      record.stamp = {FromUnixSeconds(node.stamp().last_item()),
                      FromUnixSeconds(node.stamp().last_covered())};
    }
    if (node.has_backup()) record.backup = DecodeBackup(node.backup(), rest, stored);
    object.nodes.push_back(std::move(record));
  }
  if (index.has_merged()) object.merged = DecodeBackup(index.merged(), rest, stored);
  return stored;
}

}  // namespace cristat::cluster::store
