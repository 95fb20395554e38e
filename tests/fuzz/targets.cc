// The parsers that cristat has of its own, with what must hold whatever they are given.
// FUZZ_TARGET names the one to run, and seeds/ has a first input under each name.

#include <iconv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "agent/base/descriptor.h"
#include "agent/base/text.h"
#include "agent/base/time/times.h"
#include "agent/base/units.h"
#include "agent/base/unix_socket.h"
#include "agent/cluster/api_request.h"
#include "agent/cluster/metrics/kubelet_usage.h"
#include "agent/cluster/queries/query_request.h"
#include "agent/cluster/stops/stop_reader.h"
#include "agent/commands/table/report.h"
#include "agent/history/advice/policy.h"
#include "agent/history/aggregator.h"
#include "agent/history/blocks/block.h"
#include "agent/history/blocks/block_moments.h"
#include "agent/history/wire/app_reports.h"
#include "agent/history/wire/packing.h"
#include "agent/history/wire/profile_messages.h"
#include "agent/history/wire/reply_reader.h"
#include "agent/history/wire/reports.h"
#include "agent/kube/pod_reader.h"
#include "agent/kube/reviews.h"
#include "agent/model/app_meter.h"
#include "agent/model/label_selector.h"
#include "agent/net/address.h"
#include "agent/net/grpc_session.h"
#include "agent/net/headers.h"
#include "agent/net/target.h"
#include "agent/node/collectors/disk/volume_folders.h"
#include "agent/node/runtime/verbose_info.h"
#include "agent/node/sampling/plan.h"
#include "agent/node/serve/metadata.h"
#include "agent/node/views/copied_labels.h"
#include "cgroups/block_io.h"
#include "cgroups/cpu.h"
#include "cgroups/memory.h"
#include "cgroups/paths.h"
#include "procfs/mounts.h"
#include "procfs/network.h"
#include "procfs/pressure.h"
#include "procfs/process.h"
#include "procfs/system.h"
#include "procfs/tcp.h"

#define MUST(condition) Require(static_cast<bool>(condition), #condition)

namespace cristat {
namespace {

using absl::StrCat;
using absl::StrContains;
using Text = absl::string_view;

void Require(bool holds, const char* condition) {
  if (holds) return;
  std::fprintf(stderr, "does not hold: %s\n", condition);
  std::abort();
}

bool PointsInto(Text part, Text whole) {
  return part.empty() || (part.begin() >= whole.begin() && part.end() <= whole.end());
}

size_t LinesOf(Text text) { return std::count(text.begin(), text.end(), '\n') + 1; }

bool IsPlain(double value) { return std::isfinite(value) && value >= 0; }

// By the C library. UTF-16 holds neither surrogates nor anything past U+10FFFF.
bool IsUtf8(std::string text) {
  static iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
  std::string wide(text.size() * 2, '\0');
  char* from = text.data();
  char* to = wide.data();
  size_t left = text.size();
  size_t room = wide.size();
  iconv(converter, &from, &left, &to, &room);
  return left == 0;
}

void Numbers(Text text) {
  const Count count = procfs::ParseCount(text);
  const Count limit = procfs::ParseLimit(text);
  if (StrContains(text, '-')) {
    MUST(count.value_or(0) == 0);
  } else if (uint64_t theirs = 0; !StrContains(text, '+')) {
    MUST(count == (absl::SimpleAtoi(text, &theirs) ? Count(theirs) : Count()));
  }
  MUST(!limit || limit == kUnlimited || (limit == count && limit <= uint64_t{1} << 62));
  MUST(IsPlain(procfs::ParseDecimal(text).value_or(0)));
  if (const auto device = procfs::ParseDeviceNumber(text)) {
    MUST(procfs::ParseDeviceNumber(StrCat(device->major, ":", device->minor)) == device);
  }
}

void Mounts(Text text) {
  const std::vector<procfs::Mount> mounts = procfs::ParseMounts(text);
  MUST(mounts.size() <= LinesOf(text));
  for (const procfs::Mount& mount : mounts) {
    MUST(!mount.type.empty());
    MUST(mount.Option("upperdir").value_or("").size() <= mount.super_options.size());
  }
  // Whatever a directory is called, it comes back from the kernel's escaping as it was.
  std::string escaped;
  for (const char c : text) {
    if (StrContains(" \t\n\\,=", c)) {
      absl::StrAppendFormat(&escaped, "\\%03o", c);
    } else {
      escaped.push_back(c);
    }
  }
  const auto own = procfs::ParseMounts(
      StrCat("1 1 0:9 / /", escaped, " rw - overlay none rw,upperdir=", escaped, ",xino=off\n"));
  MUST(own.size() == 1 && own[0].mount_point == StrCat("/", text));
  MUST(own[0].Option("upperdir") == text);
}

void Interfaces(Text text) {
  size_t rows = 0;
  procfs::ParseInterfaces(text, [&](const procfs::Interface& row) {
    ++rows;
    MUST(!row.name.empty() && StrContains(text, row.name));
    const auto columns = [](const procfs::Traffic& t) {
      return StrCat(t.bytes, " ", t.packets, " ", t.errors, " ", t.dropped, " 0 0 0 0 ");
    };
    bool comes_back = false;
    procfs::ParseInterfaces(StrCat(row.name, ":", columns(row.received), columns(row.sent)),
                            [&](const procfs::Interface& again) { comes_back = again == row; });
    MUST(comes_back);
  });
  MUST(rows <= LinesOf(text));
}

void Routes(Text text) {
  const auto v4 = procfs::ParseDefaultRoute(text);
  const auto v6 = procfs::ParseDefaultIpv6Route(text);
  for (const auto& name : {v4, v6}) MUST(!name || (!name->empty() && StrContains(text, *name)));
  MUST(v4 != "*" && v6 != "lo");
}

void Pressure(Text text) {
  const auto pressure = procfs::ParsePressure(text);
  if (!pressure) return;
  for (const procfs::Stall& stall : {pressure->some, pressure->full.value_or(pressure->some)}) {
    MUST(IsPlain(stall.avg10) && IsPlain(stall.avg60) && IsPlain(stall.avg300));
    MUST(stall.total_ns % 1000 == 0);
  }
}

void ProcessStat(Text text) {
  if (const auto stat = procfs::ParseProcessStat(text)) {
    MUST(PointsInto(stat->name, text));
    MUST(stat->started_ns.value_or(0) % procfs::kNanosecondsPerTick == 0);
  }
  // Whatever a process calls itself, the fields after its name are the kernel's.
  const std::string line = StrCat("42 (", text, ") S 7 0 0 0 0 0 0 0 0 0 1 2 0 0 0 0 5 0 9 0 8\n");
  const auto own = procfs::ParseProcessStat(line);
  MUST(own && own->name == text && own->state == 'S' && own->parent == 7 && own->threads == 5U);
}

void ProcessFiles(Text text) {
  MUST(!procfs::ParseOpenFilesLimit(text) || StrContains(text, "Max open files"));
  for (const Text controller : {"", "cpuacct"}) {
    const auto cgroup = procfs::ParseProcessCgroup(text, controller);
    MUST(!cgroup || (!cgroup->empty() && PointsInto(*cgroup, text) && !StrContains(*cgroup, '\n')));
  }
}

void KernelStat(Text text) {
  if (const auto stat = procfs::ParseKernelStat(text)) MUST(stat->cpus < LinesOf(text));
}

void MemoryInfo(Text text) {
  const auto info = procfs::ParseMemoryInfo(text);
  MUST(!info || (info->total % 1024 == 0 && info->swap_used <= info->swap_total));
}

void Load(Text text) {
  const auto load = procfs::ParseLoad(text);
  MUST(!load || (IsPlain(load->average1) && IsPlain(load->average5) && IsPlain(load->average15)));
}

void Disks(Text text) {
  const std::vector<procfs::Disk> disks = procfs::ParseDisks(text);
  MUST(disks.size() <= LinesOf(text));
  for (const procfs::Disk& disk : disks) MUST(!disk.name.empty() && StrContains(text, disk.name));
}

void CpuStat(Text text) {
  const auto cpu = cgroups::ParseCpuStat(text);
  MUST(!cpu || (cpu->usage_ns % 1000 == 0 && cpu->throttled_ns.value_or(0) % 1000 == 0));
  MUST(cgroups::ParseCpuStat(StrCat("usage_usec_of_a_later_kernel 1\n", text)) == cpu);
}

void MemoryStat(Text text) {
  for (const auto version : {cgroups::Version::kV1, cgroups::Version::kV2}) {
    const cgroups::MemoryUsage memory = cgroups::ParseMemoryStat(text, version);
    MUST(cgroups::ParseMemoryStat(StrCat(text, "\nfile_of_a_later_kernel 1\n"), version) == memory);
    const Memory value{.usage = 1000,
                       .active_file = memory.active_file,
                       .inactive_file = memory.inactive_file,
                       .reclaimable_slab = memory.reclaimable_slab};
    MUST(value.WorkingSet() <= value.usage && value.Unreclaimable() <= value.WorkingSet());
  }
}

void BlockIo(Text text) {
  for (const auto parse :
       {cgroups::ParseIoStat, cgroups::ParseServicedBytes, cgroups::ParseServicedOperations}) {
    cgroups::BlockIo io;
    parse(text, io);
    for (const cgroups::DeviceIo& row : io) {
      MUST(row != cgroups::DeviceIo{row.device});
      MUST(std::count_if(io.begin(), io.end(), [&](auto& r) { return r.device == row.device; }) ==
           1);
    }
    cgroups::BlockIo twice = io;
    parse(text, twice);
    MUST(twice == io);
  }
}

void CgroupName(Text text) {
  if (text.size() > 512) return;  // A slice's path grows with the square of its name.
  const std::string path = cgroups::ExpandCgroupName(text);
  if (path.empty()) return;
  MUST(path.front() == '/' && procfs::IsWithin(path, "/"));
  MUST(procfs::IsWithin(path, cgroups::ParentOf(path)));
  MUST(absl::EndsWith(path, cgroups::BaseName(path)));
  MUST(cgroups::ExpandCgroupName(path) == path);
}

void VerboseStatus(Text text) {
  const VerboseInfo info = runtime::ParseVerboseInfo(text);
  for (const std::string& told :
       {info.cgroup, info.pod_cgroup, info.root_filesystem, info.image, info.log_folder}) {
    MUST(!StrContains(told, '\0'));  // A system call would see less of a path than was checked.
    MUST(told.empty() || StrContains(text, '{'));
  }
  // Nothing is taken from a container's environment, whatever it holds.
  std::string json = R"({"pid":7,"runtimeSpec":{"process":{"env":[")";
  for (const char c : text) absl::StrAppendFormat(&json, "\\u%04x", static_cast<uint8_t>(c));
  const VerboseInfo own = runtime::ParseVerboseInfo(json + R"("]}}})");
  MUST(own.pid == 7 && own.cgroup.empty() && own.image.empty() && !own.isolated);
}

void ContainerId(Text text) {
  const Text id = cgroups::ContainerIdIn(text);
  MUST(id.empty() || id.size() == 64);
  MUST(PointsInto(id, text) && std::all_of(id.begin(), id.end(), absl::ascii_isxdigit));
  const std::string own(64, 'c');
  MUST(cgroups::ContainerIdIn(StrCat(text, "-", own, ".scope")) == (id.empty() ? own : id));
}

void Periods(Text text) {
  const std::string list(text);
  constexpr Subsystem kAll[] = {{"cpu", std::chrono::seconds(1)},
                                {"disk", std::chrono::seconds(10)},
                                {"cpu-detail", Duration(0), "cpu"}};
  for (const auto& plan : {Plan::Parse(kAll, {list}, {}), Plan::Parse(kAll, {}, {list})}) {
    if (!plan.ok()) {
      MUST(absl::StartsWith(plan.status().message(), "--"));
      continue;
    }
    for (const Subsystem& entry : plan->subsystems) {
      MUST(entry.period >= std::chrono::milliseconds(10) && entry.period <= std::chrono::hours(24));
    }
  }
}

void PodLabels(Text text) {
  const std::string list(text);
  const auto copied = ParseCopiedLabels({list});
  if (!copied.ok()) return;
  // Prometheus rejects a whole scrape for one name that is malformed or repeated.
  for (const CopiedLabel& label : *copied) {
    MUST(!label.key.empty() && StrContains(text, label.key));
    MUST(absl::StartsWith(label.name, "label_"));
    MUST(
        std::ranges::all_of(label.name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }));
    MUST(std::count_if(copied->begin(), copied->end(),
                       [&](auto& other) { return other.name == label.name; }) == 1);
  }
  MUST(ParseCopiedLabels({list, list})->size() == copied->size());
}

void Endpoint(Text text) {
  if (StrContains(text, '\0')) return;  // No flag can hold one.
  const auto path = SocketPath("--listen", text);
  if (!path.ok()) {
    MUST(absl::StartsWith(path.status().message(), "--listen "));
    return;
  }
  MUST(path->front() == '/' && absl::EndsWith(text, *path));
  MUST(*path == UnixAddress(*path).sun_path);  // The kernel is given all of it.
}

void Utf8(Text text) {
  const std::string valid = ValidUtf8(text);
  MUST(IsUtf8(valid));
  MUST((valid == text) == IsUtf8(std::string(text)));
  const std::string printable = Printable(text);
  MUST(IsUtf8(printable) && Printable(printable) == printable);
  MUST(std::none_of(printable.begin(), printable.end(), absl::ascii_iscntrl));
}

void VolumeTail(Text text) {
  const Text tail = PersistentVolumeTail(text);
  if (tail.empty()) return;
  MUST(absl::EndsWith(text, tail) && StrContains(tail, "/volumes/"));
  MUST(PersistentVolumeTail(StrCat("/another/root/pods/", tail)) == tail);
}

void ListenAddress(Text text) {
  if (StrContains(text, '\0')) return;  // No flag can hold one.
  const auto address = net::ParseListenAddress(text);
  if (!address.ok()) return;
  MUST(address->port != 0 && (address->ip.empty() || net::IsIpAddress(address->ip)));
  MUST(!address->loopback || absl::StartsWith(address->ip, "127.") ||
       StrContains(address->ip, ':'));
}

void HttpsUrl(Text text) {
  const auto url = net::ParseHttpsUrl(text);
  if (!url.ok()) return;
  // These go into a request's first line and its Host header.
  const std::string sent = url->authority + url->prefix;
  MUST(std::all_of(sent.begin(), sent.end(), absl::ascii_isgraph) && !StrContains(sent, '@'));
  MUST(url->port != 0 && !url->host.empty() && StrContains(url->authority, url->host));
  MUST(url->prefix.empty() || url->prefix.front() == '/');
}

void Headers(Text text) {
  const Text token = net::BearerToken(text);
  MUST(PointsInto(token, text) && std::all_of(token.begin(), token.end(), absl::ascii_isgraph));
  MUST(!net::AcceptsGzip(text) || StrContains(absl::AsciiStrToLower(text), "gzip") ||
       StrContains(text, '*'));
  MUST(!net::AcceptsGzip(StrCat("gzip;q=0,", text)));
}

void RequestTarget(Text text) {
  const Text subresource = kube::Subresource(text);
  MUST(subresource == "proxy" ||
       absl::StartsWith(StrCat(text, "/"), StrCat("/", subresource, "/")));
  MUST(kube::Subresource(StrCat(text, "/..")) == "proxy");
  const bool is_on = net::IsSwitchedOn(text, "brief");
  MUST(!is_on || StrContains(text, '%') || StrContains(StrCat("&", text, "&"), "&brief=true&"));
  if (const auto path = net::CleanPath(text)) {
    const std::string enclosed = *path + "/";
    MUST(absl::StartsWith(*path, "/") && !StrContains(*path, "//"));
    MUST(!StrContains(enclosed, "/../") && !StrContains(enclosed, "/./"));
  }
  MUST(!is_on || !net::IsSwitchedOn(StrCat(text, "&brief=true"), "brief"));
}

void Reviews(Text text) {
  const auto token = kube::ParseTokenReview(text);
  const auto access = kube::ParseAccessReview(text);
  for (const auto& result : {token, access}) {
    MUST(!result.ok() || !result->granted || StrContains(text, "true"));
  }
  MUST(!token.ok() || token->granted != token->user.name.empty());
  MUST(kube::RefusalMessage(text).size() <= text.size());
  // Whatever a caller sends or is called, it stays inside its string, and grants nothing.
  MUST(!kube::ParseTokenReview(kube::TokenReview(text)).ok());
  MUST(!kube::ParseAccessReview(kube::AccessReview({.name = std::string(text)}, {.verb = "get"}))
            .ok());
}

// By gRPC's rules for a header, the breach of which aborts the process.
void Metadata(Text text) {
  const Text key = procfs::TakeUntil(text, '\n');
  if (!serve::MayPassOn(key, text)) return;
  MUST(!key.empty() &&
       key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == Text::npos);
  MUST(absl::EndsWith(key, "-bin") ||
       std::all_of(text.begin(), text.end(), [](char c) { return c >= 0x20 && c <= 0x7e; }));
}

void OsName(Text text) {
  const Text name = procfs::ParseOsName(text);
  MUST(PointsInto(name, text) && !StrContains(name, '\n'));
  MUST(name.empty() || StrContains(text, "PRETTY_NAME="));
}

void Selector(Text text) {
  const absl::StatusOr<LabelSelector> selector = LabelSelector::Parse(text);
  MUST(selector.ok() || IsUtf8(std::string{selector.status().message()}));
  if (selector.ok()) MUST(!selector->empty() || selector->Matches({{"a", "b"}}));
}

void TypedAmounts(Text text) {
  constexpr WallTime kNow = FromUnixSeconds(1'767'582'720);
  const absl::StatusOr<WallTime> time = ParseTime(text, kNow, kNow);
  MUST(!time.ok() || (*time >= kEpoch && *time == Floor(*time, 1s)));
  MUST(ParseDuration(text).value_or(0s) >= 0s);
  MUST(ParseQuantity(text).value_or(0) <= INT64_MAX);
}

void TcpTotals(Text text) {
  MUST(!procfs::ParseTcpCounters(text) || StrContains(text, "InSegs"));
  MUST(!procfs::ParseListenCounters(text).drops || StrContains(text, "ListenDrops"));
  MUST(!procfs::ParseTcpSockets(text).in_use || StrContains(text, "inuse"));
}

void PodObject(Text text) {
  rapidjson::Document pod;
  kube::Parse(text, pod);
  const PodSpec spec = kube::ReadPodSpec(pod);
  MUST(IsUtf8(spec.workload.name) && IsUtf8(spec.uid));
  const cluster::PodEnds ends = cluster::ReadPodEnds(pod);
  MUST(IsUtf8(ends.disruption_message) && IsUtf8(ends.by_kubelet.value_or(Stop()).evidence));
  if (const auto event = cluster::ReadKubeletEvent(pod)) MUST(IsUtf8(event->stop.evidence));
  const std::string item = kube::PodListItem(pod);
  kube::Parse(item, pod);
  MUST(IsUtf8(item) && pod.IsObject());
  for (const kube::Json& container : kube::Elements(kube::Member(pod, "spec", "containers"))) {
    MUST(kube::Member(container, "env").IsNull());
  }
}

// A checksum would turn nearly every input away, so this one begins behind it.
void RecordedMessage(Text text) {
  history::stored::Block block;
  if (!block.ParseFromArray(text.data(), static_cast<int>(text.size()))) return;
  for (const auto& event : block.events()) MUST(IsUtf8(table::AsJson(history::Decode(event))));
  history::Decode(block.carryover());
  const table::ViewOptions view{
      static_cast<table::Fold>(text.size() % std::size(table::kFoldNames))};
  history::Aggregator aggregator;
  const absl::Status status = history::VisitMoments(block, {}, [&](const Moment& moment) {
    aggregator.Add(table::Select(moment, view));
    return true;
  });
  MUST(status.ok() == aggregator.span().has_value());
  if (!status.ok()) return;
  const Moment summary = aggregator.Take();
  MUST(IsUtf8(table::AsJson(table::Arrange(summary, view), summary, view)));
}

void RecordedFile(Text text) {
  const Descriptor file(memfd_create("blocks", MFD_CLOEXEC));
  MUST(write(file.get(), text.data(), text.size()) == std::ssize(text));
  uint64_t accounted_for = 0;
  for (const history::BlockLocation& place :
       history::FindBlocks(file.get(), [&](uint64_t, uint64_t size) { accounted_for += size; })) {
    accounted_for += history::kHeaderSize + place.header.size;
    const absl::Status status = history::ReadBlock(file.get(), place).status();
    MUST(status.ok() || absl::IsDataLoss(status));
  }
  MUST(accounted_for == text.size());
}

void ApiRequest(Text text) {
  const size_t mark = std::min(text.find('?'), text.size());
  const net::Request request{.path = std::string(text.substr(0, mark)),
                             .query = std::string(absl::ClippedSubstr(text, mark + 1))};
  const kube::Action action = cluster::ActionOf(request);
  MUST(action.resource.empty() == (action.path == request.path));
  const auto parsed = cluster::ApiRequest::Parse(action, request);
  MUST(parsed.ok() || absl::IsInvalidArgument(parsed.status()));
  if (!parsed.ok()) return;
  // A query must select nothing beyond what was reviewed.
  if (const auto asked = cluster::QueryRequest::Parse(*parsed, request.query, kEpoch + 1min);
      asked.ok()) {
    const bool is_about_node = asked->query.is_about_node();
    MUST(is_about_node == action.resource.starts_with("node"));
    MUST(asked->query.namespace_name() == action.namespace_name);
    MUST(action.name.empty() || action.name == (is_about_node ? asked->node : asked->query.pod()));
  }
  if (action.verb != "list" || action.name.empty()) return;
  // A review for one name must not open a list of others.
  MUST(!parsed->fields.Matches(action.namespace_name, action.name + "x"));
}

// A node that has been broken into may answer anything.
void NodesAnswer(Text text) {
  query::Unpack(text).IgnoreError();
  query::v1::Answer answer;
  if (!answer.ParseFromArray(text.data(), static_cast<int>(text.size()))) return;
  for (const history::stored::Block& block : answer.blocks()) history::TimesOf(block).IgnoreError();
  query::Packer packer;
  query::v1::Reply message;
  message.set_now_ms(1);
  message.add_gaps()->set_until(INT64_MAX);
  if (packer.Add(answer).ok()) message.add_data(packer.Finish().value_or(""));
  query::Reply reply;
  MUST(reply.Add(message.SerializeAsString()).ok() && reply.Add(message.SerializeAsString()).ok());
  const table::ViewOptions view{
      static_cast<table::Fold>(text.size() % std::size(table::kFoldNames))};
  reply
      .ForEachMoment([&](const Moment& moment) {
        const Moment selected = table::Select(moment, view);
        MUST(IsUtf8(table::AsJson(table::Arrange(selected, view), selected, view)));
        return true;
      })
      .IgnoreError();
  for (const query::v1::Profile& encoded : answer.profiles()) {
    const Profile profile = query::Decode(encoded).second;
    for (const auto advise : {advice::AdviseCpu, advice::AdviseMemory}) {
      MUST(std::isfinite(advise(profile, profile.settings, {}).advised.request.value_or(0)));
    }
  }
}

void CheckUsage(const absl::StatusOr<NodeUsage>& usage) {
  if (!usage.ok()) return;
  const UsageLayout& layout = *usage->layout;
  MUST(usage->pods.size() == layout.pods.size());
  MUST(usage->containers.size() == layout.containers.size());
  MUST(std::ranges::is_sorted(layout.pods, {}, &UsageLayout::Pod::Key));
  for (const auto& pod : layout.pods) {
    MUST(pod.first_container + pod.containers <= layout.containers.size());
  }
  for (const std::string& name : layout.containers) MUST(IsUtf8(name));
}

void CheckAppMetric(const AppMetric& metric) {
  MUST(IsAppMetricName(metric.name) && IsUtf8(metric.failure));
  MUST(metric.values.size() == (metric.series ? metric.series->size() : 0));
  for (const double value : metric.values) MUST(!std::isinf(value));
}

// A zero byte ends each of the pages that one pod serves in turn.
void AppPages(Text text) {
  const std::vector<std::string> names = {"hits_total", "jobs", "wait_count"};
  const auto parse = [&](Text page, size_t cut) {
    AppPageParser parser(names);
    absl::Status status = parser.Add(page.substr(0, cut));
    if (status.ok()) status = parser.Add(page.substr(cut));
    return status.ok() ? parser.Finish(/*is_whole=*/true) : status;
  };
  AppMeter meter(names[0], 2s, names.size());
  MonoTime now(1h);
  for (const Text page : absl::StrSplit(text, absl::ByChar('\0'))) {
    const auto whole = parse(page, 0);
    const auto in_two = parse(page, page.size() / 2);
    MUST(whole.status() == in_two.status());
    if (!whole.ok()) continue;
    for (size_t i = 0; i < names.size(); ++i) {
      MUST((*whole)[i].labels == (*in_two)[i].labels);
      MUST((*whole)[i].values.size() + 1 == LinesOf((*whole)[i].labels));
    }
    meter.Add(whole->front(), now += 2s, /*has_restarted=*/page.size() % 7 == 0, 10s);
    CheckAppMetric(meter.metric());
    if (meter.metric().kind != AppMetric::kCounter) continue;
    for (const double rate : meter.metric().values) MUST(!(rate < 0));
  }
}

void PushedReport(Text text) {
  push::v1::Report report;
  if (!report.ParseFromArray(text.data(), static_cast<int>(text.size()))) return;
  const absl::StatusOr<NodeUsage> first = push::Decode(report, nullptr);
  CheckUsage(first);
  AppUsage app;
  for (const push::v1::AppReport& message : report.apps()) {
    app = push::Decode(message, &app, MonoTime(1h));
    for (const AppMetric& metric : app.metrics) CheckAppMetric(metric);
  }
  report.clear_layout();
  if (first.ok()) CheckUsage(push::Decode(report, &*first));
}

// The two halves are one scrape after another.
void KubeletScrapes(Text text) {
  cluster::KubeletUsage kubelet;
  CheckUsage(kubelet.Add(text.substr(0, text.size() / 2), kEpoch + 1s));
  CheckUsage(kubelet.Add(text.substr(text.size() / 2), kEpoch + 20s));
}

// The text is all that a client sends on a connection, and it comes in two parts.
void GrpcStream(Text text) {
  constexpr size_t kLargest = 100;
  net::GrpcSession session(kLargest);
  int calls = 0;
  std::string output;
  for (const Text part : {text.substr(0, text.size() / 2), text.substr(text.size() / 2)}) {
    if (!session.Receive(part)) return;
    calls += session.TakeCall() ? 1 : 0;
    while (calls > 0 && !session.is_finished()) {
      const absl::StatusOr<std::optional<std::string>> taken = session.TakeMessage();
      const std::optional<std::string> message = taken.value_or(std::nullopt);
      if (!taken.ok()) session.Finish(taken.status(), "name", "value");
      if (!message) break;
      MUST(message->size() <= kLargest);
      session.Send(*message);
    }
    MUST(calls <= 1);
    if (!session.Flush(output)) return;
  }
}

struct FuzzTarget {
  const char* name;
  void (*run)(Text);
};

constexpr FuzzTarget kTargets[] = {
    {"numbers", Numbers},
    {"mounts", Mounts},
    {"interfaces", Interfaces},
    {"routes", Routes},
    {"pressure", Pressure},
    {"process-stat", ProcessStat},
    {"process-files", ProcessFiles},
    {"kernel-stat", KernelStat},
    {"memory-info", MemoryInfo},
    {"load", Load},
    {"disks", Disks},
    {"cpu-stat", CpuStat},
    {"memory-stat", MemoryStat},
    {"block-io", BlockIo},
    {"cgroup-name", CgroupName},
    {"verbose-info", VerboseStatus},
    {"container-id", ContainerId},
    {"periods", Periods},
    {"pod-labels", PodLabels},
    {"endpoint", Endpoint},
    {"utf8", Utf8},
    {"volume-tail", VolumeTail},
    {"listen-address", ListenAddress},
    {"https-url", HttpsUrl},
    {"headers", Headers},
    {"request-target", RequestTarget},
    {"reviews", Reviews},
    {"metadata", Metadata},
    {"os-name", OsName},
    {"selector", Selector},
    {"typed-amounts", TypedAmounts},
    {"tcp-totals", TcpTotals},
    {"pod-object", PodObject},
    {"recorded-message", RecordedMessage},
    {"recorded-file", RecordedFile},
    {"api-request", ApiRequest},
    {"nodes-answer", NodesAnswer},
    {"app-pages", AppPages},
    {"pushed-report", PushedReport},
    {"kubelet-scrapes", KubeletScrapes},
    {"grpc-stream", GrpcStream},
};

void (*chosen)(Text) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const Text name = absl::NullSafeStringView(std::getenv("FUZZ_TARGET"));
  for (const FuzzTarget& target : kTargets) {
    if (name == target.name) chosen = target.run;
    if (name == "list") std::puts(target.name);
  }
  if (name == "list") std::exit(0);
  if (chosen != nullptr) return 0;
  std::fputs("FUZZ_TARGET must name a target, or be \"list\"\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace cristat
