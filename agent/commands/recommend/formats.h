#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/history/advice/advice.h"

// The output formats of `cristat recommend`.
namespace cristat::recommend {

// Where the table would be wider than `width`, each container gets a few lines instead.
std::string AsTable(const advice::Report& report, std::optional<size_t> width = {});
std::string AsJson(const advice::Report& report);

// Returns a shell script with one `kubectl patch` for each workload that should change. Each gets
// `kubectl_flags` too. The script refuses to run unless it is given each of `secret_flags`, since
// kubectl would otherwise send some other credential.
std::string AsScript(const advice::Report& report,
                     const std::vector<std::string>& kubectl_flags = {},
                     const std::vector<std::string>& secret_flags = {});

// Returns the `resources` of each container that should change, for a chart's values or a manifest.
// No document is an object that kubectl would apply.
std::string AsYaml(const advice::Report& report);

// Returns "NAMESPACE/KIND/WORKLOAD/CONTAINER" as one word of ASCII.
std::string PathOf(const ProfileKey& key);

// Comment lines for YAML and the shell, or "".
std::string NotesOnGaps(const advice::Report& report);
std::string NotesOn(const advice::ContainerAdvice& container, bool is_for_patch);

}  // namespace cristat::recommend
