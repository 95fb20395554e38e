#include "agent/cli/arguments.h"

#include <algorithm>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/time/times.h"
#include "agent/base/time/written_time.h"
#include "agent/cli/spelling.h"

namespace cristat {
namespace {

// The flags of `kubectl get` that have no meaning here, and what to do instead.
constexpr const char* kUseJson = "for scripts there is -o json";
constexpr const char* kUseName = "name a pod or a workload, as in deploy/web";
constexpr const char* kUseSelector = "-l selects by labels, and `kubectl get` shows them";
constexpr std::pair<absl::string_view, const char*> kOnlyForKubectlGet[] = {
    {"--template", kUseJson},
    {"--raw", kUseJson},
    {"--output-watch-events", kUseJson},
    {"--filename", kUseName},
    {"-f", kUseName},
    {"--kustomize", kUseName},
    {"-k", kUseName},
    {"--recursive", kUseName},
    {"-R", kUseName},
    {"--subresource", kUseName},
    {"--show-labels", kUseSelector},
    {"--label-columns", kUseSelector},
    {"-L", kUseSelector}};

// It also holds for a misspelt flag, whose value is as secret.
bool IsSecretFlag(const std::string& argument) {
  const std::string name = absl::AsciiStrToLower(NameIn(argument));
  return name.starts_with('-') &&
         (absl::StrContains(name, "token") || absl::StrContains(name, "password") ||
          (absl::StrContains(name, "k") && !Suggestion(name, {"--token"}).empty()) ||
          !Suggestion(name, {"--password"}).empty());
}

class Normalizer {
 public:
  Normalizer(std::span<char* const> arguments, std::span<const CommandHelp> commands)
      : rest_(arguments.begin(), arguments.end()), commands_(commands) {}

  absl::StatusOr<std::vector<std::string>> Run() {
    while (status_.ok() && !rest_.empty() && rest_.front() != "--") {
      const std::string argument = Pop();
      if (argument.starts_with("--")) {
        AddLong(argument);
      } else if (argument.size() > 1 && argument[0] == '-') {
        AddShort(argument);
      } else {
        AddWord(argument);
      }
    }
    if (!status_.ok()) return status_;
    // CLI11 takes no second name after "--", which only a name that begins with a dash needs.
    if (std::ranges::count_if(rest_, [](const auto& word) { return word.starts_with('-'); }) == 1)
      Pop();
    result_.insert(result_.end(), rest_.begin(), rest_.end());
    return result_;
  }

 private:
  std::string Pop() {
    std::string first = std::move(rest_.front());
    rest_.pop_front();
    return first;
  }

  const FlagHelp* Find(std::string FlagHelp::*member, const std::string& value) const {
    for (const CommandHelp& command : commands_) {
      const auto flag = std::ranges::find(command.flags, value, member);
      if (!value.empty() && flag != command.flags.end()) return &*flag;
    }
    return nullptr;
  }

  void AddWord(const std::string& word) {
    const auto command = std::ranges::find(commands_, word, &CommandHelp::name);
    if (commands_.size() == 1 || command == commands_.end()) return result_.push_back(word);
    commands_ = {command, 1};
    result_.insert(result_.begin(), word);
  }

  void AddLong(const std::string& argument) {
    std::string name = NameIn(argument).substr(2);
    const std::string rest = argument.substr(2 + name.size());
    std::ranges::replace(name, '_', '-');
    const FlagHelp* flag = Find(&FlagHelp::name, name);
    flag == nullptr ? result_.push_back("--" + name + rest) : AddFlag(*flag, rest);
  }

  void AddShort(const std::string& argument) {
    const FlagHelp* flag = Find(&FlagHelp::letter, argument.substr(1, 1));
    if (flag == nullptr) return result_.push_back(argument);
    const std::string rest = argument.substr(2);
    if (rest.empty() || rest[0] == '=') return AddFlag(*flag, rest);
    AddFlag(*flag, flag->type.empty() ? "" : "=" + rest);
    if (flag->type.empty()) rest_.push_front("-" + rest);
  }

  // `assignment` is "=VALUE" or empty.
  void AddFlag(const FlagHelp& flag, const std::string& assignment) {
    const std::string name = "--" + flag.name;
    if (flag.type.empty() || (assignment.empty() && rest_.empty()))
      return result_.push_back(name + assignment);
    // It would become this flag's value, which errors show.
    if (assignment.empty() && IsSecretFlag(rest_.front())) {
      status_ = absl::InvalidArgumentError(name + " lacks its value");
    }
    std::string value = assignment.empty() ? Pop() : assignment.substr(1);
    if (flag.type == "TIME") JoinTime(value);
    if (!value.empty()) return result_.push_back(absl::StrCat(name, "=", value));
    result_.insert(result_.end(), {name, ""});
  }

  // Takes as many words as make a time, as in `--at $(date)`. A last word in small letters may
  // be a name, such as "cat" or "web-1", and stays one.
  void JoinTime(std::string& value) {
    const auto end = std::ranges::find_if(rest_, [](const std::string& word) {
      return word.starts_with('-') && !absl::ascii_isdigit(word[1]);
    });
    for (auto last = end; last != rest_.begin(); --last) {
      const std::string& word = *(last - 1);
      const bool may_be_name = std::ranges::any_of(word, absl::ascii_islower) &&
                               std::ranges::none_of(word, absl::ascii_isupper) && word != "am" &&
                               word != "pm" && word != "utc" && word != "ago";
      const std::string joined = absl::StrCat(value, " ", absl::StrJoin(rest_.begin(), last, " "));
      if (may_be_name || !(ReadWrittenTime(joined).ok() || ParseTime(joined, kEpoch, kEpoch).ok()))
        continue;
      value = joined;
      rest_.erase(rest_.begin(), last);
      return;
    }
  }

  std::deque<std::string> rest_;
  std::span<const CommandHelp> commands_;  // Once the command is known, only that one.
  std::vector<std::string> result_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> NormalizeArguments(std::span<char* const> arguments,
                                                            std::span<const CommandHelp> commands) {
  return Normalizer(arguments, commands).Run();
}

std::string DescribeUnexpected(const std::vector<std::string>& unexpected,
                               const CommandHelp* command, std::span<const CommandHelp> commands) {
  std::vector<std::string> known;
  if (command != nullptr) {
    for (const FlagHelp& flag : command->flags) known.push_back("--" + flag.name);
  } else {
    for (const CommandHelp& each : commands) known.push_back(each.name);
  }
  std::vector<std::string> shown;
  for (const std::string& argument : unexpected) {
    shown.push_back(IsSecretFlag(argument) ? NameIn(argument) : argument);
    if (IsSecretFlag(argument)) break;  // Its value may be the next argument.
  }
  // Without a command, the flags before a misspelt one are left over too.
  const auto word = std::ranges::find_if(shown, [&](const std::string& argument) {
    return command != nullptr || !argument.starts_with('-');
  });
  const std::string first = word == shown.end() ? "" : NameIn(*word);
  for (const auto& [flag, advice] : kOnlyForKubectlGet) {
    const bool is_meant = flag.size() == 2 ? absl::StartsWith(first, flag) : first == flag;
    if (is_meant && std::ranges::count(known, "--context") > 0)
      return absl::StrCat(flag, " is only for `kubectl get`; ", advice);
  }
  if (command == nullptr && first.empty()) return kExpectedCommand;
  const std::string suggestion = Suggestion(first, known);
  return absl::StrCat("unexpected: ", absl::StrJoin(shown, " "),
                      suggestion.empty() ? " (see --help)" : suggestion);
}

}  // namespace cristat
