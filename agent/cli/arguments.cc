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

// Matches --token and --password, and also their misspellings, whose values are as secret.
bool IsSecretFlag(const std::string& argument) {
  const std::string name = absl::AsciiStrToLower(NameIn(argument));
  return name.starts_with('-') &&
         (absl::StrContains(name, "token") || absl::StrContains(name, "password") ||
          (absl::StrContains(name, "k") && !Suggestion(name, {"--token"}).empty()) ||
          !Suggestion(name, {"--password"}).empty());
}

std::string Pop(std::deque<std::string>& words) {
  std::string first = std::move(words.front());
  words.pop_front();
  return first;
}

// `name` has its dashes, as in "-n" or "--namespace".
const FlagHelp* FindFlag(std::span<const CommandHelp> commands, const std::string& name) {
  for (const CommandHelp& command : commands) {
    for (const FlagHelp& flag : command.flags) {
      if (!flag.name.empty() && name == "--" + flag.name) return &flag;
      if (!flag.letter.empty() && name == "-" + flag.letter) return &flag;
    }
  }
  return nullptr;
}

// Moves as many words from `rest` to `value` as make a time, as in `--at $(date)`. A last word in
// small letters may be a name, such as "cat" or "web-1", and stays one.
void JoinTime(std::deque<std::string>& rest, std::string& value) {
  const auto end = std::ranges::find_if(rest, [](const std::string& word) {
    return word.starts_with('-') && !absl::ascii_isdigit(word[1]);
  });
  for (auto last = end; last != rest.begin(); --last) {
    const std::string& word = *(last - 1);
    const bool may_be_name = std::ranges::any_of(word, absl::ascii_islower) &&
                             std::ranges::none_of(word, absl::ascii_isupper) && word != "am" &&
                             word != "pm" && word != "utc" && word != "ago";
    const std::string joined = absl::StrCat(value, " ", absl::StrJoin(rest.begin(), last, " "));
    if (may_be_name || !(ParseWrittenTime(joined).ok() || ParseTime(joined, kEpoch, kEpoch).ok()))
      continue;
    value = joined;
    rest.erase(rest.begin(), last);
    return;
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> NormalizeArguments(std::span<char* const> arguments,
                                                            std::span<const CommandHelp> commands) {
  std::deque<std::string> rest(arguments.begin(), arguments.end());
  std::vector<std::string> result;
  while (!rest.empty() && rest.front() != "--") {
    const std::string word = Pop(rest);
    std::string name = NameIn(word);
    const std::string assignment = word.substr(name.size());
    if (name.starts_with("--")) std::ranges::replace(name, '_', '-');
    const FlagHelp* flag = FindFlag(commands, name);
    const FlagHelp* first_letter = FindFlag(commands, name.substr(0, 2));
    const auto command = std::ranges::find(commands, word, &CommandHelp::name);
    if (command != commands.end() && commands.size() > 1) {
      commands = {command, 1};
      result.insert(result.begin(), word);
    } else if (flag == nullptr && first_letter != nullptr && first_letter->type.empty()) {
      rest.insert(rest.begin(), {word.substr(0, 2), "-" + word.substr(2)});
    } else if (flag == nullptr) {
      result.push_back(name + assignment);
    } else if (flag->type.empty() || (assignment.empty() && rest.empty())) {
      result.push_back("--" + flag->name + assignment);
    } else if (assignment.empty() && IsSecretFlag(rest.front())) {
      // The secret would become this flag's value, which errors show.
      return absl::InvalidArgumentError("--" + flag->name + " lacks its value");
    } else {
      std::string value = assignment.empty() ? Pop(rest) : assignment.substr(1);
      if (flag->type == "TIME") JoinTime(rest, value);
      result.push_back("--" + flag->name + (value.empty() ? "" : "=" + value));
      if (value.empty()) result.emplace_back();  // After "--name=", CLI11 would take the next word.
    }
  }
  // CLI11 takes no second name after "--", which only a name that begins with a dash needs.
  if (std::ranges::count_if(rest, [](const auto& word) { return word.starts_with('-'); }) == 1)
    Pop(rest);
  result.insert(result.end(), rest.begin(), rest.end());
  return result;
}

std::string DescribeUnexpected(const std::vector<std::string>& unexpected,
                               const CommandHelp* command, std::span<const CommandHelp> commands) {
  std::vector<std::string> known;
  if (command != nullptr) {
    for (const FlagHelp& flag : command->flags) {
      if (!flag.name.empty()) known.push_back("--" + flag.name);
    }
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
