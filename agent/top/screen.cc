#include "agent/top/screen.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/base/text.h"
#include "agent/top/keys.h"

namespace cristat::top {
namespace {

// Parameters of the terminal's SGR sequence.
constexpr absl::string_view kPlain;
constexpr absl::string_view kBold = "1";
constexpr absl::string_view kFaint = "2";
constexpr absl::string_view kInverse = "7";
constexpr absl::string_view kRed = "1;31";
constexpr absl::string_view kYellow = "33";
constexpr absl::string_view kCyan = "36";

constexpr size_t kNarrowestName = 18;
constexpr size_t kShortestSparkline = 10;
constexpr size_t kLongestSparkline = 30;

// The end of a pod's name tells it from its siblings, so the middle goes.
std::string Shortened(const std::string& name, size_t width) {
  if (name.size() <= width) return name + std::string(width - name.size(), ' ');
  const size_t tail = std::min<size_t>(width / 2, 12);
  return absl::StrCat(name.substr(0, width - tail - 1), "…", name.substr(name.size() - tail));
}

}  // namespace

// Builds a line from characters that are one cell wide each, and cuts it off at the screen's edge.
class Screen::Line {
 public:
  Line(size_t width, bool colour) : room_(width), colour_(colour) {}

  void Add(absl::string_view text, absl::string_view style = kPlain) {
    size_t end = 0;
    for (; end < text.size(); ++end) {
      if ((text[end] & 0xC0) == 0x80) continue;
      if (room_ == 0) break;
      --room_;
    }
    const bool styled = colour_ && !style.empty() && end > 0;
    if (styled) absl::StrAppend(&text_, "\x1b[", style, "m");
    absl::StrAppend(&text_, text.substr(0, end), styled ? "\x1b[m" : "");
  }

  size_t room() const { return room_; }
  const std::string& text() const { return text_; }

 private:
  size_t room_;
  bool colour_;
  std::string text_;
};

struct Screen::Layout {
  size_t name_width = 0;
  std::vector<const Column*> columns;
  size_t sparkline_width = 0;
};

struct Screen::Row {
  const Item* item;
  std::string name;
  absl::string_view style;
};

void Screen::Update(absl::StatusOr<Snapshot> snapshot, MonoTime now) {
  if (!snapshot.ok()) {
    trouble_ = absl::StrFormat("no answer for %.0f s: %s", InSeconds(now - updated_at_),
                               PrintableAscii(snapshot.status().message()));
    return;
  }
  frame_ = std::move(snapshot->frame);
  updated_at_ = now;
  trouble_ = snapshot->agent.is_stalled ? "sampling has stalled, so these figures are old" : "";
  if (!snapshot->agent.is_stalled) history_.Add(frame_, now);
}

bool Screen::Press(int key) {
  constexpr int64_t kPastTheEnd = INT32_MAX;
  if (typing_ && key < kUp) {
    Type(key);
    return true;
  }
  switch (key) {
    case 'q':
      return false;
    case kLeft:
    case '<':
      MoveSort(-1);
      break;
    case kRight:
    case '>':
    case 's':
      MoveSort(1);
      break;
    case 'r':
      view_.reversed = !view_.reversed;
      break;
    case 'f':
      view_.fold = static_cast<Fold>((static_cast<int>(view_.fold) + 1) % std::size(kFoldNames));
      break;
    case '/':
      typing_ = true;
      break;
    case kEscape:
      view_.filter.clear();
      break;
    case kUp:
    case kDown:
      first_row_ += key == kUp ? -1 : 1;
      break;
    case kPageUp:
    case kPageDown:
      first_row_ += key == kPageUp ? -page_ : page_;
      break;
    case kHome:
    case kEnd:
      first_row_ = key == kHome ? 0 : kPastTheEnd;
      break;
    default:
      break;
  }
  return true;
}

void Screen::Type(int key) {
  std::string& filter = view_.filter;
  typing_ = key != kEnter && key != kEscape;
  if (key == kEscape) filter.clear();
  if (key == kBackspace && !filter.empty()) filter.pop_back();
  if (key >= ' ' && key != kBackspace) filter.push_back(static_cast<char>(key));
  first_row_ = 0;
}

// The name comes before the first column, and after the last.
void Screen::MoveSort(int step) {
  const std::span<const Column> columns = Columns();
  const auto places = static_cast<int64_t>(columns.size()) + 1;
  const int64_t from = view_.sort == nullptr ? 0 : view_.sort - columns.data() + 1;
  const int64_t to = (from + step + places) % places;
  view_.sort = to == 0 ? nullptr : &columns[to - 1];
  first_row_ = 0;
}

std::vector<std::string> Screen::Draw(Size size) {
  const Item node = Arrange(frame_, view_);
  std::vector<Row> rows = {{&node, PrintableAscii(node.name), kBold}};
  for (const Item& item : node.children) {
    rows.push_back({&item, PrintableAscii(item.path), kPlain});
    for (const Item& child : item.children) {
      rows.push_back({&child, "  " + PrintableAscii(child.name), kFaint});
    }
  }
  const Layout layout = Fit(size.width, rows);
  // The title, the headings, the node and the keys stay in place.
  const auto listed = static_cast<int64_t>(rows.size()) - 1;
  page_ = std::max<int64_t>(static_cast<int64_t>(size.height) - 4, 0);
  first_row_ = std::clamp<int64_t>(first_row_, 0, std::max<int64_t>(listed - page_, 0));

  std::vector<Line> lines(page_ + 4, Line(size.width, colour_));
  DrawTitle(lines[0]);
  DrawHeadings(lines[1], layout);
  DrawRow(lines[2], layout, rows[0]);
  for (int64_t i = 0; i < std::min(page_, listed); ++i) {
    DrawRow(lines[3 + i], layout, rows[1 + first_row_ + i]);
  }
  DrawKeys(lines.back(), listed);
  std::vector<std::string> texts;
  for (size_t i = 0; i < std::min(lines.size(), size.height); ++i) texts.push_back(lines[i].text());
  return texts;
}

// Columns get their room before a long name does, and the name before a longer sparkline.
Screen::Layout Screen::Fit(size_t width, const std::vector<Row>& rows) const {
  Layout layout{.name_width = kNarrowestName};
  size_t room = width - std::min(width, layout.name_width);
  const auto take = [&room](size_t cells) { return cells <= room && (room -= cells, true); };
  const auto rank = [&](const Column* c) { return c == view_.sort ? -1 : c->rank; };
  for (const Column& column : Columns()) layout.columns.push_back(&column);
  std::ranges::sort(layout.columns, {}, rank);
  constexpr size_t kBeforeSparkline = 4;
  size_t kept = 0;
  for (; kept < layout.columns.size(); ++kept) {
    if (kept == kBeforeSparkline && take(kShortestSparkline + 1)) {
      layout.sparkline_width = kShortestSparkline;
    }
    if (!take(layout.columns[kept]->width + 2)) break;
  }
  layout.columns.resize(kept);
  std::ranges::sort(layout.columns);
  for (const Row& row : rows) {
    while (layout.name_width < row.name.size() && take(1)) ++layout.name_width;
  }
  if (layout.sparkline_width > 0) {
    layout.sparkline_width = std::min(layout.sparkline_width + room, kLongestSparkline);
  }
  return layout;
}

void Screen::DrawTitle(Line& line) const {
  line.Add("cristat top", kBold);
  if (!trouble_.empty()) return line.Add("  " + trouble_, kRed);
  const Subject node(frame_);
  const std::vector<Subject> pods = node.Children();
  size_t containers = 0;
  for (const Subject& pod : pods) containers += pod.Children().size();
  line.Add(frame_.is_standalone
               ? absl::StrCat("  cgroups ", pods.size())
               : absl::StrCat("  pods ", pods.size(), "  containers ", containers));
  if (const auto cores = node.CpuLimitCores()) {
    line.Add(absl::StrCat("  cores ", *cores));
  }
  if (const Count bytes = node.MemoryLimitBytes()) {
    line.Add("  memory " + BytesText(static_cast<double>(*bytes)));
  }
  line.Add("  " + PrintableAscii(origin_), kFaint);
}

void Screen::DrawHeadings(Line& line, const Layout& layout) const {
  const bool descends = (view_.sort != nullptr) != view_.reversed;
  const auto mark = [&](const Column* c) { return c != view_.sort ? " " : descends ? "▼" : "▲"; };
  std::string text = absl::StrCat("NAME", mark(nullptr), std::string(layout.name_width - 5, ' '));
  for (const Column* column : layout.columns) {
    const absl::string_view heading = column->heading;
    absl::StrAppend(&text, std::string(column->width + 1 - heading.size(), ' '), mark(column),
                    heading);
  }
  if (layout.sparkline_width > 0) {
    absl::StrAppendFormat(&text, " %*s", layout.sparkline_width, "CPU, 1 MIN");
  }
  line.Add(text + std::string(line.room(), ' '), kInverse);
}

void Screen::DrawRow(Line& line, const Layout& layout, const Row& row) const {
  line.Add(Shortened(row.name, layout.name_width), row.style);
  for (const Column* column : layout.columns) {
    const Value value = column->value(*row.item);
    const std::string text = value ? column->text(*value, *row.item) : "-";
    const absl::string_view style = !value                                        ? kFaint
                                    : column->alarm && value >= column->alarm     ? kRed
                                    : column->warning && value >= column->warning ? kYellow
                                                                                  : row.style;
    line.Add(absl::StrFormat(" %*s", column->width + 1, text), style);
  }
  if (layout.sparkline_width > 0) {
    line.Add(" " + history_.Sparkline(row.item->path, layout.sparkline_width), kCyan);
  }
}

void Screen::DrawKeys(Line& line, size_t rows) const {
  const auto key = [&](absl::string_view name, absl::string_view effect) {
    line.Add(name, kBold);
    line.Add(absl::StrCat(" ", effect, "  "));
  };
  const std::string filter = PrintableAscii(view_.filter);
  if (typing_) {
    line.Add(absl::StrCat("filter: ", filter, "_  "), kYellow);
    key("Enter", "keep");
    return key("Esc", "clear");
  }
  key("q", "quit");
  key("←→", "sort");
  key("r", "reverse");
  key("f", absl::StrCat("fold: ", kFoldNames[static_cast<size_t>(view_.fold)]));
  key("/", filter.empty() ? "filter" : "filter: " + filter);
  if (static_cast<int64_t>(rows) > page_) {
    key("↑↓", absl::StrCat(first_row_ + 1, "-", first_row_ + page_, " of ", rows));
  }
}

}  // namespace cristat::top
