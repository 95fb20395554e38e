#include "agent/history/blocks/app_columns.h"

#include <google/protobuf/wire_format_lite.h>

#include <cmath>

#include "absl/strings/strip.h"

namespace cristat::history {
namespace {

using ZigZag = google::protobuf::internal::WireFormatLite;

enum AppCell : uint8_t { kNotListed, kListedOnly, kFirstKnown };

std::optional<int64_t> InThousandths(Value value) {
  if (!value || !(std::abs(*value) < kMaxAppValue)) return std::nullopt;
  return std::llround(*value * 1000);
}

double FromThousandths(int64_t count) { return static_cast<double>(count) / 1000; }

}  // namespace

void AppColumnWriter::Add(const AppFigures& figures, int moment) {
  for (const AppFigure& figure : figures) {
    if (columns_.size() == kMaxAppFigures && !columns_.contains(figure.name)) continue;
    auto& [message, last] = columns_[figure.name];
    message.mutable_cells()->Resize(moment, kNotListed);
    const std::optional<int64_t> value = InThousandths(figure.value);
    message.add_cells(value ? kFirstKnown +
                                  ZigZag::ZigZagEncode64(*value - std::exchange(last, *value))
                            : uint64_t{kListedOnly});
    if (const std::optional<int64_t> peak = InThousandths(figure.peak)) message.set_peak(*peak);
  }
}

void AppColumnWriter::WriteTo(recording::v1::Entity& entity) const {
  for (const auto& [name, column] : columns_) {
    (*entity.add_app_columns() = column.message).set_name(name);
  }
}

AppColumnReader::AppColumnReader(const recording::v1::Entity& entity) {
  for (const recording::v1::AppColumn& column : entity.app_columns()) {
    const bool is_in_order = cursors_.empty() || cursors_.back().column->name() < column.name();
    if (is_in_order && cursors_.size() < kMaxAppFigures &&
        IsAppMetricName(absl::StripSuffix(column.name(), "_per_second"))) {
      cursors_.push_back({&column});
    }
  }
}

void AppColumnReader::Read(int moment, AppFigures& figures) {
  figures.clear();
  for (auto& [column, sum] : cursors_) {
    const uint64_t cell =
        moment < column->cells_size() ? column->cells(moment) : uint64_t{kNotListed};
    if (cell == kNotListed) continue;
    AppFigure& figure = figures.emplace_back(AppFigure{column->name()});
    if (column->has_peak()) figure.peak = FromThousandths(column->peak());
    if (cell == kListedOnly) continue;
    sum += static_cast<uint64_t>(ZigZag::ZigZagDecode64(cell - kFirstKnown));
    figure.value = FromThousandths(static_cast<int64_t>(sum));
  }
}

}  // namespace cristat::history
