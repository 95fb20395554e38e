#include "agent/node/views/prometheus.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/base/output_buffer.h"

namespace cristat {
namespace {

void WriteLabel(absl::string_view name, absl::string_view value, OutputBuffer& out) {
  char* at = out.Reserve(name.size() + 2 * value.size() + 4);
  at = std::copy(name.begin(), name.end(), at);
  at = std::copy_n("=\"", 2, at);
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') *at++ = '\\';
    *at++ = c == '\n' ? 'n' : c;
  }
  out.Advance(std::copy_n("\",", 2, at));
}

void WriteCopiedLabels(const std::vector<CopiedLabel>& copied, const Labels& all,
                       OutputBuffer& out) {
  for (const CopiedLabel& label : copied) {
    const auto found = std::ranges::find(all, label.key, &Labels::value_type::first);
    if (found != all.end()) WriteLabel(label.name, found->second, out);
  }
}

// Needs 22 bytes.
char* WriteDecimal(Decimal value, char* at) {
  if (value.decimals == 0) return WriteInteger(value.units, at);
  uint64_t one = 1;
  for (int i = 0; i < value.decimals; ++i) one *= 10;
  at = WriteInteger(value.units / one, at);
  if (value.units % one == 0) return at;
  // The leading 1 keeps the fraction's zeros, and becomes the point.
  char* end = WriteInteger(one + value.units % one, at);
  *at = '.';
  while (end[-1] == '0') --end;
  return end;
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
    if (!std::exchange(has_header_, true)) WriteHeader();
    out_.Append(metric_->name);
    if (!row_labels_.empty() || labels.size() > 0) {
      out_.Append('{');
      out_.Append(row_labels_);
      auto name = metric_->labels.begin();
      for (const absl::string_view label : labels) WriteLabel(*name++, label, out_);
      out_.data()[out_.size() - 1] = '}';  // This takes the place of the last comma.
    }
    char* at = out_.Reserve(48);
    *at++ = ' ';
    at = WriteDecimal(value, at);
    if (with_times_ && time > kEpoch) {
      *at++ = ' ';
      at = WriteInteger(time.time_since_epoch() / 1ms, at);
    }
    *at++ = '\n';
    out_.Advance(at);
  }

 private:
  void WriteHeader() {
    out_.Append(absl::StrCat("# HELP ", metric_->name, " ", metric_->help, "\n# TYPE ",
                             metric_->name,
                             metric_->type == Metric::kCounter ? " counter\n" : " gauge\n"));
  }

  OutputBuffer out_;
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
  state.is_final = IsDescribed(row);

  OutputBuffer out(state.labels);
  for (const auto& [name, value] : LabelsOf(row)) WriteLabel(name, value, out);
  if (row.sandbox != nullptr) WriteCopiedLabels(copied_, row.sandbox->labels, out);
  return state;
}

}  // namespace cristat
