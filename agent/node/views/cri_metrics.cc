#include "agent/node/views/cri_metrics.h"

#include <algorithm>
#include <span>

#include "agent/node/views/metric.h"
#include "agent/node/views/wire_writer.h"
#include "proto/cri.pb.h"

namespace cristat {
namespace {

// Writes all series of one row into a repeated field.
class RowWriter final : public SeriesSink {
 public:
  RowWriter(const MetricRow& row, int field, WireWriter& out)
      : row_(row), field_(field), out_(out) {
    WireWriter labels(row_labels_);
    for (const auto& [name, value] : LabelsOf(row)) {
      labels.Bytes(v1::Metric::kLabelValuesFieldNumber, value);
    }
  }

  void Write(bool lean) {
    for (const Metric& metric : AllMetrics()) {
      if (lean && row_.kind == kPauseRow && metric.group != "network") continue;
      metric_ = &metric;
      if ((metric.endpoints & kCri) != 0 && (metric.rows & row_.kind) != 0)
        metric.emit(row_, *this);
    }
  }

  void Add(Decimal value, WallTime time, LabelValues labels) override {
    for (int i = 0; i < value.decimals; ++i) value.units /= 10;
    out_.Message(field_, [&] {
      out_.Bytes(v1::Metric::kNameFieldNumber, metric_->name);
      out_.Integer(v1::Metric::kTimeFieldNumber, ToUnixNanos(time));
      out_.Integer(v1::Metric::kTypeFieldNumber,
                   metric_->type == Metric::kCounter ? v1::Metric::COUNTER : v1::Metric::GAUGE);
      out_.Encoded(row_labels_);
      for (const absl::string_view label : labels) {
        out_.Bytes(v1::Metric::kLabelValuesFieldNumber, label);
      }
      out_.Number(v1::Metric::kValueFieldNumber, value.units);
    });
  }

 private:
  const MetricRow& row_;
  const int field_;
  WireWriter& out_;
  std::string row_labels_;
  const Metric* metric_ = nullptr;
};

void WriteEntry(std::span<const MetricRow> rows, bool lean, WireWriter& out) {
  if (const Sandbox* sandbox = rows.front().sandbox) {
    out.Bytes(v1::SandboxMetrics::kIdFieldNumber, sandbox->id);
  }
  for (const MetricRow& row : rows) {
    if (row.container == nullptr) {
      RowWriter(row, v1::SandboxMetrics::kMetricsFieldNumber, out).Write(lean);
      continue;
    }
    out.Message(v1::SandboxMetrics::kContainersFieldNumber, [&] {
      out.Bytes(v1::ContainerMetrics::kIdFieldNumber, row.container->id);
      RowWriter(row, v1::ContainerMetrics::kMetricsFieldNumber, out).Write(lean);
    });
  }
}

void WriteEntries(const std::vector<MetricRow>& rows, bool lean, std::string& reply) {
  WireWriter out(reply);
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(
        first, rows.end(), [&](const MetricRow& row) { return row.sandbox != first->sandbox; });
    out.Message(v1::SandboxMetricsResponse::kItemsFieldNumber, [&] {
      WriteEntry({first, end}, lean, out);
    });
    first = end;
  }
}

}  // namespace

std::string EncodeMetricDescriptors() {
  v1::MetricDescriptorsResponse response;
  for (const Metric& metric : AllMetrics()) {
    if ((metric.endpoints & kCri) == 0) continue;
    v1::MetricDescriptor& descriptor = *response.add_items();
    descriptor.set_name(metric.name);
    descriptor.set_help(std::string{metric.help});
    for (const absl::string_view key : kCadvisorLabels) descriptor.add_label_keys(std::string{key});
    for (const absl::string_view key : metric.labels) descriptor.add_label_keys(std::string{key});
  }
  return response.SerializeAsString();
}

void EncodeCriMetrics(const Frame& frame, std::string& reply) {
  constexpr size_t kKubeletMaxReplyBytes = 16 << 20;
  const std::vector<MetricRow> rows = RowsOf(frame, kCri);
  WriteEntries(rows, /*lean=*/false, reply);
  // Kubelet would drop them all, so give up the pause containers' own, which say the least.
  if (reply.size() > kKubeletMaxReplyBytes) WriteEntries(rows, /*lean=*/true, reply);
}

}  // namespace cristat
