#include "agent/cli/arguments.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/base/time/times.h"
#include "agent/base/time/written_time.h"

namespace cristat {
namespace {

size_t EditDistance(absl::string_view from, absl::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// Says what to do instead of a flag of `kubectl get` that has no meaning here, or returns "".
std::string DescribeKubectlGetFlag(const std::string& typed) {
  const std::pair<const char*, std::vector<std::string>> flags_by_advice[] = {
      {"for scripts there is -o json", {"--template", "--raw", "--output-watch-events"}},
      {"name a pod or a workload, as in deploy/web",
       {"--filename", "-f", "--kustomize", "-k", "--recursive", "-R", "--subresource"}},
      {"-l selects by labels, and `kubectl get` shows them",
       {"--show-labels", "--label-columns", "-L"}}};
  // A short flag's value may follow it at once.
  const std::string flag = typed.starts_with("--") ? typed : typed.substr(0, 2);
  for (const auto& [advice, flags] : flags_by_advice) {
    if (std::ranges::count(flags, flag) > 0) return flag + " is only for `kubectl get`; " + advice;
  }
  return "";
}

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

std::string Suggestion(absl::string_view word, const std::vector<std::string>& known) {
  // Kubelet's --container-runtime-endpoint, for one, ends in a flag of cristat's.
  const auto distance = [word](const std::string& other) {
    const bool is_ending = other.starts_with("--") && absl::EndsWith(word, other.substr(1));
    return is_ending ? 1 : EditDistance(word, other);
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  if (nearest == known.end() || distance(*nearest) > std::min<size_t>(3, word.size() / 2))
    return "";
  return absl::StrCat(" (did you mean ", *nearest, "?)");
}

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
  std::string advice = DescribeKubectlGetFlag(first);
  if (!advice.empty() && std::ranges::count(known, "--context") > 0) return advice;
  if (command == nullptr && first.empty()) return kExpectedCommand;
  const std::string suggestion = Suggestion(first, known);
  return absl::StrCat("unexpected: ", absl::StrJoin(shown, " "),
                      suggestion.empty() ? " (see --help)" : suggestion);
}

}  // namespace cristat
