#include "agent/node/views/prometheus.h"

#include <algorithm>

#include "agent/base/prometheus_writer.h"

namespace cristat {
namespace {

void WriteCopiedLabels(const std::vector<CopiedLabel>& copied, const Labels& all,
                       OutputBuffer& out) {
  for (const CopiedLabel& label : copied) {
    const auto found = std::ranges::find(all, label.key, &Labels::value_type::first);
    if (found != all.end()) WriteLabel(label.name, found->second, out);
  }
}

class TextSink final : public SeriesSink {
 public:
  TextSink(std::string& reply, const std::vector<CopiedLabel>& copied, bool with_times)
      : out_(reply), copied_(copied), with_times_(with_times) {}

  void BeginMetric(const Metric& metric) {
    metric_ = &metric;
    has_header_ = false;
  }

  void BeginRow(absl::string_view labels) { row_labels_ = labels; }

  void UsePod(const Labels& pod_labels, const Labels& names) override {
    {
      OutputBuffer out(pod_labels_);
      for (const auto& [name, value] : names) WriteLabel(name, value, out);
      WriteCopiedLabels(copied_, pod_labels, out);
    }
    row_labels_ = pod_labels_;
  }

  void Add(Decimal value, WallTime time, LabelValues labels) override {
    if (!std::exchange(has_header_, true)) {
      out_.Header(metric_->name, metric_->type == Metric::kCounter, metric_->help);
    }
    out_.BeginSample(metric_->name, row_labels_);
    auto name = metric_->labels.begin();
    for (const absl::string_view label : labels) out_.Label(*name++, label);
    out_.EndSample(value.units, value.decimals,
                   with_times_ && time > kEpoch ? Count(time.time_since_epoch() / 1ms) : Count());
  }

 private:
  PrometheusWriter out_;
  const std::vector<CopiedLabel>& copied_;
  const bool with_times_;
  const Metric* metric_ = nullptr;
  bool has_header_ = false;
  absl::string_view row_labels_;
  std::string pod_labels_;
};

}  // namespace

void PrometheusEncoder::Encode(const Frame& frame, const Health* health, std::string& reply) {
  states_.Forget(*frame.inventory);
  std::vector<MetricRow> rows = RowsOf(frame, endpoint_);
  std::vector<absl::string_view> labels;
  labels.reserve(rows.size());
  for (MetricRow& row : rows) {
    RowState& state = StateOf(row);
    row.health = health;
    row.paired = &state.paired;
    labels.emplace_back(state.labels);
  }
  TextSink sink(reply, copied_, /*with_times=*/endpoint_ != kOwn);
  for (const Metric& metric : AllMetrics()) {
    if ((metric.endpoints & endpoint_) == 0) continue;
    if (std::ranges::count(hidden_groups_, metric.group) > 0) continue;
    sink.BeginMetric(metric);
    for (size_t i = 0; i < rows.size(); ++i) {
      if ((metric.rows & rows[i].kind) == 0) continue;
      sink.BeginRow(labels[i]);
      metric.emit(rows[i], sink);
    }
  }
}

PrometheusEncoder::RowState& PrometheusEncoder::StateOf(const MetricRow& row) {
  if (row.kind == kMachineRow) return machine_state_;
  RowState& state = *states_.Get(row.target->key, [] { return std::make_unique<RowState>(); });
  // Names never change, but the runtime may be late to tell an image or a cgroup.
  if (state.kind == row.kind && state.is_final) return state;
  state.kind = row.kind;
  state.is_final = (row.sandbox == nullptr || row.sandbox->described) &&
                   (row.container == nullptr || row.container->described);

  OutputBuffer out(state.labels);
  for (const auto& [name, value] : LabelsOf(row)) WriteLabel(name, value, out);
  if (row.sandbox != nullptr) WriteCopiedLabels(copied_, row.sandbox->labels, out);
  return state;
}

}  // namespace cristat
