#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "agent/base/text.h"
#include "agent/recommend/formats.h"

namespace cristat::recommend {
namespace {

bool Changes(const ContainerAdvice& container) {
  const auto changes = [](const ResourceAdvice& advice) {
    return advice.advised && *advice.advised != advice.today;
  };
  return changes(container.cpu) || changes(container.memory);
}

void EmitText(const char* key, const std::string& text, YAML::Emitter& yaml) {
  yaml << key << YAML::DoubleQuoted << text;
}

// A server-side apply removes what the same manager has set before and now leaves out, so the
// amounts that stay are stated too. One that only the pods have is from a LimitRange or an earlier
// template.
Amounts Stated(const ResourceAdvice& advice) {
  Amounts stated = advice.advised.value_or(advice.today);
  for (const auto amount : {&Amounts::request, &Amounts::limit}) {
    const bool is_only_in_pods = advice.in_template && !(*advice.in_template.*amount);
    if (is_only_in_pods && stated.*amount == advice.today.*amount) (stated.*amount).reset();
  }
  return stated;
}

void EmitContainer(const ContainerAdvice& container, YAML::Emitter& yaml) {
  const Amounts cpu = Stated(container.cpu);
  const Amounts memory = Stated(container.memory);
  yaml << YAML::BeginMap;
  EmitText("name", container.key.container, yaml);
  yaml << "resources" << YAML::BeginMap;
  for (const auto& [key, amount] :
       {std::pair("requests", &Amounts::request), {"limits", &Amounts::limit}}) {
    const Value cores = cpu.*amount;
    const Value bytes = memory.*amount;
    if (!cores && !bytes) continue;
    yaml << key << YAML::Flow << YAML::BeginMap;
    if (cores) EmitText("cpu", CpuQuantity(*cores), yaml);
    if (bytes) EmitText("memory", MemoryQuantity(*bytes), yaml);
    yaml << YAML::EndMap;
  }
  yaml << YAML::EndMap << YAML::EndMap;
}

// The containers are those of one workload that has a template.
std::string Manifest(const std::vector<const ContainerAdvice*>& containers) {
  const ProfileKey& key = containers.front()->key;
  const TemplatedKind* kind = std::ranges::find(kTemplatedKinds, key.kind, &TemplatedKind::kind);
  YAML::Emitter yaml;
  yaml.SetOutputCharset(YAML::EscapeNonAscii);
  yaml << YAML::BeginDoc << YAML::BeginMap << "apiVersion" << kind->api_version << "kind"
       << kind->kind;
  yaml << "metadata" << YAML::BeginMap;
  EmitText("namespace", key.namespace_name, yaml);
  EmitText("name", key.workload, yaml);
  yaml << YAML::EndMap;
  const std::vector<const char*> path = PathToPodSpec(key.kind);
  for (const char* step : path) yaml << step << YAML::BeginMap;
  for (const bool is_init : {true, false}) {
    if (std::ranges::count(containers, is_init, &ContainerAdvice::is_init) == 0) continue;
    yaml << (is_init ? "initContainers" : "containers") << YAML::BeginSeq;
    for (const ContainerAdvice* container : containers) {
      if (container->is_init == is_init) EmitContainer(*container, yaml);
    }
    yaml << YAML::EndSeq;
  }
  for (size_t open = path.size() + 1; open > 0; --open) yaml << YAML::EndMap;
  return absl::StrCat(yaml.c_str(), "\n");
}

}  // namespace

std::string AsPatches(const Report& report) {
  std::string comments =
      "# kubectl apply --server-side --field-manager=cristat --force-conflicts -f FILE\n";
  if (!report.missing_nodes.empty()) {
    absl::StrAppend(&comments, "# There was ",
                    PrintableAscii(DescribeMissing(report.missing_nodes)), ".\n");
  }
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<const ContainerAdvice*>>
      by_workload;
  for (const ContainerAdvice& container : report.containers) {
    const ProfileKey& key = container.key;
    const std::string& left_out =
        container.cpu.advised ? container.unpatchable : container.cpu.reason;
    if (!left_out.empty()) absl::StrAppend(&comments, "# ", PathOf(key), ": ", left_out, "\n");
    if (container.unpatchable.empty()) {
      by_workload[{key.namespace_name, key.kind, key.workload}].push_back(&container);
    }
  }
  std::string manifests;
  for (const auto& [workload, containers] : by_workload) {
    const auto changes = [](const ContainerAdvice* container) { return Changes(*container); };
    if (std::ranges::any_of(containers, changes)) manifests += Manifest(containers);
  }
  return comments + manifests;
}

}  // namespace cristat::recommend
