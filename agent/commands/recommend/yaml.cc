#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include "absl/strings/str_cat.h"
#include "agent/commands/recommend/formats.h"

namespace cristat::recommend {
namespace {

void EmitText(const std::string& key, const std::string& text, YAML::Emitter& yaml) {
  yaml << key << YAML::DoubleQuoted << text;
}

// Unchanged amounts are written too, so that the block can replace the one in the manifest.
void EmitAmounts(const advice::ContainerAdvice& container, bool are_limits, YAML::Emitter& yaml) {
  const objects::Container& written = *container.in_template;
  Labels amounts;
  for (const objects::Resource resource : objects::kResources) {
    const advice::Amounts& patch = container.Of(resource).patch;
    const objects::Amounts& today = written.resources[resource];
    Value amount = are_limits ? patch.limit : patch.request;
    if (!amount) amount = are_limits ? today.limit : today.request;
    if (amount) amounts.emplace_back(NameOf(resource), Quantity(resource, *amount));
  }
  const Labels& others = are_limits ? written.other_limits : written.other_requests;
  amounts.insert(amounts.end(), others.begin(), others.end());
  if (amounts.empty()) return;
  yaml << (are_limits ? "limits" : "requests") << YAML::BeginMap;
  for (const auto& [name, quantity] : amounts) EmitText(name, quantity, yaml);
  yaml << YAML::EndMap;
}

void EmitClaims(const Labels& claims, YAML::Emitter& yaml) {
  if (claims.empty()) return;
  yaml << "claims" << YAML::BeginSeq;
  for (const auto& [name, request] : claims) {
    yaml << YAML::BeginMap;
    EmitText("name", name, yaml);
    if (!request.empty()) EmitText("request", request, yaml);
    yaml << YAML::EndMap;
  }
  yaml << YAML::EndSeq;
}

// The document has no `kind` and no `apiVersion`, so `kubectl apply` refuses it whatever its flags.
std::string Document(const advice::ContainerAdvice& container) {
  YAML::Emitter yaml;
  yaml.SetOutputCharset(YAML::EscapeNonAscii);
  yaml << YAML::BeginMap;
  EmitText("namespace", container.key.namespace_name, yaml);
  EmitText("workloadKind", container.key.kind, yaml);
  EmitText("workload", container.key.workload, yaml);
  EmitText("container", container.key.container, yaml);
  if (!container.managed_by.empty()) EmitText("managedBy", container.managed_by, yaml);
  if (container.is_partial) yaml << "partial" << true;
  yaml << "resources" << YAML::BeginMap;
  for (const bool are_limits : {false, true}) EmitAmounts(container, are_limits, yaml);
  EmitClaims(container.in_template->claims, yaml);
  yaml << YAML::EndMap << YAML::EndMap;
  return absl::StrCat(yaml.c_str(), "\n");
}

}  // namespace

std::string AsYaml(const advice::Report& report) {
  std::string comments =
      absl::StrCat("# Amounts for each workload's chart or manifest. For kubectl, use -o script.\n",
                   NotesOnGaps(report));
  std::string documents;
  for (const advice::ContainerAdvice& container : report.containers) {
    const std::string notes = NotesOn(container, /*is_for_patch=*/false);
    if (container.HasPatch()) {
      absl::StrAppend(&documents, "---\n", notes, Document(container));
    } else {
      comments += notes;
    }
  }
  return comments + documents;
}

}  // namespace cristat::recommend
