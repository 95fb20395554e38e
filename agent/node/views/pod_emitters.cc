#include "agent/node/views/pod_emitters.h"

#include "agent/model/derive_figure.h"
#include "agent/model/derived.h"

namespace cristat::emitters {

Emit PodInfo() {
  return [](const MetricRow& row, SeriesSink& sink) {
    const PodSpec* spec = row.frame->SpecOf(*row.sandbox);
    const Workload& workload = WorkloadOf(*row.frame, *row.sandbox);
    const absl::string_view qos_class = spec != nullptr ? spec->qos_class : absl::string_view();
    sink.Add({1}, kEpoch, {qos_class, row.sandbox->uid, workload.name, workload.kind});
  };
}

Emit RestartsByContainer() {
  return [](const MetricRow& row, SeriesSink& sink) {
    if (row.frame->is_standalone) return;
    for (const auto& [name, count] : RestartsOf(*row.frame, *row.pod))
      sink.Add({count}, kEpoch, {name});
  };
}

Emit OfSpec(Resources Requirements::*side, Count Resources::*resource, uint8_t decimals) {
  return [=](const MetricRow& row, SeriesSink& sink) {
    const PodSpec* pod = row.frame->SpecOf(*row.sandbox);
    const Requirements* spec = pod;
    if (pod != nullptr && row.container != nullptr) spec = pod->FindContainer(row.container->name);
    if (spec == nullptr || !(spec->*side.*resource)) return;
    const Subject subject(*row.frame, *row.pod, row.container);
    Put(sink, side == &Requirements::limits ? subject.Limit(resource) : subject.Request(resource),
        decimals, kEpoch);
  };
}

Emit OfFigure(Figure figure) {
  return [figure](const MetricRow& row, SeriesSink& sink) {
    const Value value =
        Derive(figure, row.pod != nullptr ? Subject(*row.frame, *row.pod, row.container)
                                          : Subject(*row.frame));
    if (!value) return;
    const bool is_integer = InfoOf(figure).is_integer;
    const auto units = static_cast<uint64_t>(std::round(*value * (is_integer ? 1 : 1e6)));
    Put(sink, units, is_integer ? 0 : kMicro, kEpoch);
  };
}

Emit PerVolume(Count (*get)(const Frame&, const PodVolume&)) {
  return [get](const MetricRow& row, SeriesSink& sink) {
    for (const PodVolume& volume : UniquelyNamedVolumesOf(*row.frame, *row.pod)) {
      Put(sink, get(*row.frame, volume), 0, volume.measured->time, {volume.claim(), volume.name()});
    }
  };
}

}  // namespace cristat::emitters
