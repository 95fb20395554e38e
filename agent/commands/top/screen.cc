#include "agent/commands/top/screen.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/commands/top/detail_view.h"
#include "agent/commands/top/keys.h"
#include "agent/history/gap_text.h"

namespace cristat::top {
namespace {

void DrawHelp(Page& page) {
  constexpr std::pair<const char*, const char*> kHelp[] = {
      {"Up Down", "choose a row; also Page Up, Page Down, Home and End"},
      {"Enter", "open the row, and Esc to close it"},
      {"Left Right", "sort by another column; also < and >"},
      {"r", "reverse the order"},
      {"f", "fold to pods, workloads, namespaces, a cluster's nodes, and back"},
      {"/", "filter by name, and Esc to clear"},
      {"Space", "pause, or play on"},
      {", .", "go a second back or forward"},
      {"[ ]", "go a minute back or forward"},
      {"{ }", "go an hour back or forward"},
      {"t", "go to a time, such as 03:12 or 10m"},
      {"E e", "go to the previous or the next event"},
      {"n", "return to now"},
      {"q", "quit"},
      {"", ""},
      {"THROT, MAX", "these cover the last minute"},
      {"Sums", "a pod also has its pause container and its memory-backed volumes;"},
      {"", "rows are read a few milliseconds apart; cgroups may nest"},
      {"* and dots", "such a figure or bar lacks a part, as when a node is missing"},
      {"Charts", "/ is followed by the limit, and ^ by the value at the top;"},
      {"", "an event is marked with its first letter"}};
  for (const auto& [keys, effect] : kHelp) {
    page.NewLine().Add(absl::StrFormat("%-12s", keys), Style::kBold).Add(effect);
  }
}

}  // namespace

bool Screen::Press(int key) {
  if (prompt_ != Prompt::kNone && key < kUp) {
    Type(key);
  } else if (key == 'q') {
    return false;
  } else if (shows_help_ || key == '?') {
    shows_help_ = !shows_help_;
  } else if (PressTimeKey(key)) {
    return true;
  } else if (!opened_) {
    PressListKey(key);
  } else if (key == kEscape || key == kEnter || key == kBackspace) {
    opened_ = nullptr;
    player_.KeepDetails(false);
  }
  return true;
}

bool Screen::PressTimeKey(int key) {
  constexpr std::pair<char, Duration> kSteps[] = {{',', -1s},  {'.', 1s},  {'[', -1min},
                                                  {']', 1min}, {'{', -1h}, {'}', 1h}};
  const auto* step = std::ranges::find(kSteps, key, &std::pair<char, Duration>::first);
  if (step != std::end(kSteps)) {
    player_.Step(step->second);
  } else if (key == ' ' || key == 'p') {
    player_.TogglePause();
  } else if (key == 't') {
    prompt_ = Prompt::kTime;
    typed_time_.clear();
  } else if (key == 'e' || key == 'E') {
    player_.SeekEvent(/*forward=*/key == 'e', [this](const Event& event) {
      return opened_ ? Concerns(event, *opened_) : view_.Shows(event);
    });
  } else if (key == 'n') {
    player_.ReturnToNow();
  } else {
    return false;
  }
  return true;
}

void Screen::PressListKey(int key) {
  switch (key) {
    case kLeft:
    case '<':
      return MoveSort(-1);
    case kRight:
    case '>':
    case 's':
      return MoveSort(1);
    case 'r':
      view_.reversed = !view_.reversed;
      return;
    case 'f':
      return FoldFurther();
    case '/':
      prompt_ = Prompt::kFilter;
      return;
    case kEscape:
      return view_.filter.clear();
    case kEnter:
      opened_ = list_.selected();
      return player_.KeepDetails(true);
    default:
      list_.Press(key);
  }
}

void Screen::Type(int key) {
  const Prompt prompt = prompt_;
  std::string& text = prompt == Prompt::kFilter ? view_.filter : typed_time_;
  if (key == kEnter || key == kEscape) prompt_ = Prompt::kNone;
  if (key == kEscape) text.clear();
  if (key == kBackspace && !text.empty()) text.pop_back();
  if (key >= ' ' && key != kBackspace) text.push_back(static_cast<char>(key));
  if (prompt == Prompt::kFilter) list_.MoveToTop();
  if (prompt != Prompt::kTime || key != kEnter || text.empty()) return;
  // A time of day means the nearest to the one on the screen.
  const WallTime now = player_.Now();
  const WallTime latest = std::min(now, player_.moment().time + 12h);
  const absl::StatusOr<WallTime> time = ParseTime(text, now, latest);
  time.ok() ? player_.Seek(*time) : player_.Notify(time.status().message());
}

// Only a user who may see a cluster's nodes gets their rows.
void Screen::FoldFurther() {
  const bool has_nodes = std::ranges::any_of(player_.moment().rows, [](const Row& row) {
    return row.entity->kind == Entity::Kind::kNode && !row.entity->node.empty();
  });
  const bool is_last = view_.fold >= (has_nodes ? table::Fold::kNode : table::Fold::kNamespace);
  view_.fold = is_last ? table::Fold::kContainer
                       : static_cast<table::Fold>(static_cast<int>(view_.fold) + 1);
}

// The name comes before the first column, and after the last.
void Screen::MoveSort(int step) {
  const std::span<const table::Column> columns =
      table::TopColumns(view_.ListedKind(player_.moment()));
  const auto places = static_cast<int64_t>(columns.size()) + 1;
  const int64_t from = view_.sort == nullptr ? 0 : view_.sort - columns.data() + 1;
  const int64_t to = (from + step + places) % places;
  view_.sort = to == 0 ? nullptr : &columns[to - 1];
  list_.MoveToTop();
}

std::vector<Line> Screen::Draw(Size size) {
  Page page({size.width, std::max<size_t>(size.height, 1) - 1});
  DrawTitle(page.NewLine());
  if (shows_help_) {
    DrawHelp(page);
  } else if (opened_) {
    DrawDetail(player_, *opened_, page);
  } else {
    list_.Draw(player_, view_, page);
  }
  std::vector<Line> lines = std::move(page).Take();
  if (size.height > 0) DrawKeys(lines.emplace_back(size.width));
  return lines;
}

void Screen::DrawTitle(Line& line) const {
  const Moment& moment = player_.moment();
  if (player_.is_live() && !player_.is_paused()) {
    line.Add("cristat top", Style::kBold);
  } else {
    line.Add(
        absl::StrCat(player_.is_paused() ? "paused " : "replay ", TimeWithZoneText(moment.time),
                     moment.is_summary ? ", means of " + DurationText(moment.seconds * 1s) : ""),
        Style::kInverse);
  }
  if (!player_.notice().empty()) {
    line.Add("  " + player_.notice(), Style::kAlarm);
    return;
  }
  const auto count = [&](Entity::Kind kind) {
    return std::ranges::count(moment.rows, kind, [](const Row& row) { return row.entity->kind; });
  };
  const auto pods = count(Entity::Kind::kPod);
  if (moment.is_cluster && count(Entity::Kind::kNode) > 0) {
    line.Add(absl::StrCat("  nodes ", count(Entity::Kind::kNode)));
  }
  line.Add(moment.is_standalone
               ? absl::StrCat("  cgroups ", pods)
               : absl::StrCat("  pods ", pods, "  containers ", count(Entity::Kind::kContainer)));
  if (!moment.gaps.empty()) {
    line.Add("  * " + PrintableAscii(history::DescribeCauses(moment.gaps)), Style::kAlarm);
  }
  for (const Row& row : moment.rows) {
    if (row.entity->kind != Entity::Kind::kNode || moment.is_cluster) continue;
    if (const Value cores = row.figures[Figure::kCpuLimit])
      line.Add(absl::StrCat("  cores ", *cores));
    if (const Value bytes = row.figures[Figure::kMemoryLimit])
      line.Add("  memory " + BytesText(*bytes));
  }
  line.Add("  " + PrintableAscii(origin_), Style::kFaint);
}

void Screen::DrawKeys(Line& line) const {
  const auto key = [&](absl::string_view name, absl::string_view effect) {
    line.Add(name, Style::kBold).Add(absl::StrCat(" ", effect, "  "));
  };
  const std::string filter = PrintableAscii(view_.filter);
  if (prompt_ != Prompt::kNone) {
    const bool is_filter = prompt_ == Prompt::kFilter;
    line.Add(is_filter ? "filter: " + filter : "go to: " + PrintableAscii(typed_time_),
             Style::kWarning);
    line.Add("_  ", Style::kWarning);
    key("Enter", is_filter ? "keep" : "go");
    return key("Esc", "clear");
  }
  key("q", "quit");
  key("?", shows_help_ ? "back" : "keys");
  if (shows_help_) return;
  opened_ ? key("Esc", "back") : key("Enter", "open");
  if (opened_ || !player_.is_live()) {
    key("Space", player_.is_paused() ? "play" : "pause");
    key(",.", "step");
    key("Ee", "event");
    key("t", "time");
    key("n", "now");
  }
  if (opened_) return;
  key("f", absl::StrCat("fold: ", table::kFoldNames[static_cast<size_t>(view_.fold)]));
  key("/", filter.empty() ? "filter" : "filter: " + filter);
  if (const std::string position = list_.Position(); !position.empty()) key("↑↓", position);
  key("←→", "sort");
}

}  // namespace cristat::top
