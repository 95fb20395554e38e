#include "agent/commands/top/list_view.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/base/text.h"
#include "agent/commands/table/app_columns.h"
#include "agent/commands/table/chart.h"
#include "agent/commands/top/keys.h"

namespace cristat::top {
namespace {

constexpr size_t kMinNameWidth = 24;
constexpr size_t kMinNodeNameWidth = 18;
constexpr size_t kMinSparklineWidth = 10;
constexpr size_t kMaxSparklineWidth = 30;

struct Layout {
  size_t name_width = 0;
  std::vector<const table::Column*> columns;
  size_t sparkline_width = 0;
  std::vector<table::AppColumn> app_columns;  // They follow the first column.
};

// A long name loses its middle.
size_t WidthOf(const table::AppColumn& column) {
  return std::clamp<size_t>(column.Heading().size(), 7, 18);
}

struct Entry {
  const Row* row;
  std::string name;
  Style style;
};

// The end of a pod's name tells it from its siblings, so the middle goes.
std::string Shortened(const std::string& name, size_t width) {
  if (name.size() <= width) return name + std::string(width - name.size(), ' ');
  const size_t tail = std::min<size_t>(width / 2, 12);
  return absl::StrCat(name.substr(0, width - tail - 1), "…", name.substr(name.size() - tail));
}

std::vector<Entry> EntriesOf(const table::Item& node) {
  std::vector<Entry> entries = {{&node.row, PrintableAscii(node.row.entity->name), Style::kBold}};
  for (const table::Item& item : node.children) {
    entries.push_back({&item.row, PrintableAscii(item.path), Style::kPlain});
    for (const table::Item& child : item.children) {
      entries.push_back({&child.row, "  " + PrintableAscii(child.row.entity->name), Style::kFaint});
    }
  }
  return entries;
}

bool IsSortedBy(const table::Column* column, const table::Column* sort) {
  return column == sort || (column != nullptr && sort != nullptr && column->value == sort->value);
}

// Columns get their room before a long name does, and the name before a longer sparkline.
Layout Fit(size_t width, const std::vector<Entry>& entries, Entity::Kind listed,
           const table::Column* sort) {
  const bool lists_nodes = listed == Entity::Kind::kNode;
  Layout layout{.name_width = lists_nodes ? kMinNodeNameWidth : kMinNameWidth};
  size_t room = width - std::min(width, layout.name_width);
  const auto take = [&room](size_t cells) { return cells <= room && (room -= cells, true); };
  const std::span<const table::Column> all = table::TopColumns(listed);
  const size_t common = table::TopColumns(Entity::Kind::kPod).size();
  const bool has_status = std::ranges::any_of(entries, [](const Entry& entry) {
    return entry.row->entity != nullptr && !entry.row->entity->status.empty();
  });
  for (const table::Column& column : all) {
    // It is wide, and only a cluster's present pods have one.
    if (column.name == absl::string_view("status") && !has_status && &column != sort) continue;
    // A node's use stands beside its room, and not a second time.
    const bool is_repeated = std::ranges::count(all, column.value, &table::Column::value) > 1;
    if (!is_repeated || &column >= all.data() + common) layout.columns.push_back(&column);
  }
  std::ranges::sort(layout.columns, {}, [&](const table::Column* c) {
    const bool is_of_nodes = c >= all.data() + common;
    return std::pair(IsSortedBy(c, sort) ? -2 : is_of_nodes ? -1 : c->rank, c);
  });
  const size_t before_sparkline = lists_nodes ? 7 : 5;
  table::AppColumnChooser chooser;
  for (const Entry& entry : std::span(entries).subspan(1)) chooser.Add(*entry.row);
  const std::vector<table::AppColumn> app_columns = chooser.Choose();
  size_t kept = 0;
  for (; kept < layout.columns.size(); ++kept) {
    // The first comes after OOM, CPU and MEM, and each other after two more.
    const size_t next = layout.app_columns.size();
    if (next < app_columns.size() && kept == 3 + 2 * next && take(WidthOf(app_columns[next]) + 2)) {
      layout.app_columns.push_back(app_columns[next]);
    }
    if (kept == before_sparkline && take(kMinSparklineWidth + 1)) {
      layout.sparkline_width = kMinSparklineWidth;
    }
    if (!take(layout.columns[kept]->width + 2)) break;
  }
  layout.columns.resize(kept);
  std::ranges::sort(layout.columns);
  for (const Entry& entry : entries) {
    while (layout.name_width < entry.name.size() && take(1)) ++layout.name_width;
  }
  if (layout.sparkline_width > 0) {
    layout.sparkline_width = std::min(layout.sparkline_width + room, kMaxSparklineWidth);
  }
  return layout;
}

void DrawHeadings(const Layout& layout, const table::ViewOptions& view, Line& line) {
  const bool descends = (view.sort != nullptr) != view.reversed;
  const auto mark = [&](const table::Column* c) {
    return !IsSortedBy(c, view.sort) ? " " : descends ? "▼" : "▲";
  };
  std::string text = absl::StrCat(" NAME", mark(nullptr), std::string(layout.name_width - 5, ' '));
  for (const table::Column* column : layout.columns) {
    const absl::string_view heading = column->heading;
    absl::StrAppend(&text, std::string(column->width + 1 - heading.size(), ' '), mark(column),
                    heading);
    if (column != layout.columns.front()) continue;
    for (const table::AppColumn& app : layout.app_columns) {
      const std::string whole = absl::StrFormat("%*s", WidthOf(app), app.Heading());
      absl::StrAppend(&text, "  ", Shortened(whole, WidthOf(app)));
    }
  }
  if (layout.sparkline_width > 0) {
    absl::StrAppendFormat(&text, " %*s", layout.sparkline_width, "CPU, 1 MIN");
  }
  line.Add(text + std::string(line.room(), ' '), Style::kInverse);
}

void DrawCells(const Layout& layout, const Entry& entry, bool is_selected, Line& line) {
  line.Add(is_selected ? "›" : " ", Style::kBold);
  line.Add(Shortened(entry.name, layout.name_width), is_selected ? Style::kInverse : entry.style);
  for (const table::Column* column : layout.columns) {
    const Value value = column->value(*entry.row);
    const Style style = !value                                        ? Style::kFaint
                        : column->alarm && value >= column->alarm     ? Style::kAlarm
                        : column->warning && value >= column->warning ? Style::kWarning
                                                                      : entry.style;
    const std::string text = value || entry.row->entity ? column->Text(*entry.row) : "";
    const char* mark = value && entry.row->is_partial ? "*" : "";
    line.Add(absl::StrFormat(" %*s", column->width + 1, mark + text.substr(0, column->width + 1)),
             style);
    if (column != layout.columns.front()) continue;
    for (const table::AppColumn& app : layout.app_columns) {
      const std::string cell = entry.row->entity ? app.Text(*entry.row) : "";
      const bool is_known = !cell.empty() && cell != "-";
      line.Add(absl::StrFormat(" %*s", WidthOf(app) + 1,
                               (is_known && entry.row->is_partial ? "*" : "") + cell),
               is_known ? entry.style : Style::kFaint);
    }
  }
}

}  // namespace

void ListView::Press(int key) {
  if (key == kUp || key == kDown) move_ += key == kUp ? -1 : 1;
  if (key == kPageUp || key == kPageDown) move_ += key == kPageUp ? -page_ : page_;
  if (key == kHome || key == kEnd) move_ = key == kHome ? -INT32_MAX : INT32_MAX;
}

std::string ListView::Position() const {
  if (rows_ <= page_) return "";
  return absl::StrCat(first_row_, "-", first_row_ + page_ - 1, " of ", rows_);
}

void ListView::Draw(const Player& player, const table::ViewOptions& view, Page& page) {
  const Moment& moment = player.moment();
  const Moment selected = table::Select(moment, view);
  const table::Item node = table::Arrange(selected, view);
  const std::vector<Entry> entries = EntriesOf(node);
  const Layout layout =
      Fit(std::max<size_t>(page.size().width, 1) - 1, entries, view.ListedKind(moment), view.sort);
  const auto draw = [&](int64_t index) {
    Line& line = page.NewLine();
    DrawCells(layout, entries[index], index == cursor_, line);
    if (layout.sparkline_width == 0) return;
    const std::string& key = entries[index].row->entity->key;
    const size_t bars = layout.sparkline_width;
    const auto values = player.timeline().Values(key, Figure::kCpu, 1min, bars);
    const auto is_partial = player.timeline().PartialBars(key, 1min, bars);
    line.Add(" " + table::Sparkline(values, Figure::kCpu, is_partial), Style::kChart);
  };
  const auto same = std::ranges::find_if(entries, [this](const Entry& entry) {
    return selected_ && entry.row->entity->key == selected_->key;
  });
  if (same != entries.end()) cursor_ = same - entries.begin();
  rows_ = std::ssize(entries) - 1;
  cursor_ = std::clamp<int64_t>(cursor_ + std::exchange(move_, 0), 0, rows_);
  selected_ = entries[cursor_].row->entity;

  DrawHeadings(layout, view, page.NewLine());
  draw(0);
  // With the remainders, the rows add up to the node's. Without a runtime cgroups may nest, and do
  // not add up.
  constexpr size_t kRoomForRemainders = 6;
  if (!moment.is_standalone && !moment.is_summary && page.room() >= kRoomForRemainders) {
    if (!moment.is_cluster) {
      const Row outside{.figures = table::UseOutsidePods(moment)};
      DrawCells(layout, {&outside, "(outside pods)", Style::kFaint}, false, page.NewLine());
    }
    const Row hidden{.figures = table::HiddenUse(moment, selected),
                     .is_partial = !moment.gaps.empty()};
    if (view.HidesAny() && view.fold != table::Fold::kNode)
      DrawCells(layout, {&hidden, "(filtered out)", Style::kFaint}, false, page.NewLine());
  }
  page_ = std::max<int64_t>(static_cast<int64_t>(page.room()), 1);
  first_row_ = std::clamp(first_row_, cursor_ - page_ + 1, cursor_);
  first_row_ = std::clamp<int64_t>(first_row_, 1, std::max<int64_t>(rows_ - page_ + 1, 1));
  for (int64_t i = first_row_; i <= rows_ && page.room() > 0; ++i) draw(i);
}

}  // namespace cristat::top
