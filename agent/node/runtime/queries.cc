#include "agent/node/runtime/queries.h"

namespace cristat::runtime {
namespace {

ReportedFilesystem ToFilesystem(const v1::FilesystemUsage& usage) {
  ReportedFilesystem filesystem{usage.id().mount_point()};
  if (usage.has_used_bytes() && usage.time() > 0) {
    filesystem.use = {{usage.used_bytes().value(), usage.used_inodes().value()},
                      FromUnixNanos(usage.time())};
  }
  return filesystem;
}

}  // namespace

absl::StatusOr<v1::VersionResponse> FetchVersion(const std::string& path, Duration timeout) {
  return Client(path).Call<v1::VersionResponse>(kRuntimeService, "Version", timeout);
}

absl::StatusOr<v1::ListSandboxesResponse> ListPods(const std::string& path) {
  return Client(path).Call<v1::ListSandboxesResponse>(kRuntimeService, "ListPodSandbox", 2s);
}

std::optional<ReportedFilesystems> FetchFilesystems(const Client& client) {
  const auto reply = client.Call<v1::ImageFilesystemsResponse>(kImageService, "ImageFsInfo", 2s);
  if (!reply.ok() || reply->images().empty()) return std::nullopt;
  return {{ToFilesystem(reply->images(0)),
           ToFilesystem(reply->containers().empty() ? reply->images(0) : reply->containers(0))}};
}

absl::StatusOr<UsageReadings> FetchUsage(const Client& client) {
  const auto reply =
      client.Call<v1::ContainerStatsResponse>(kRuntimeService, "ListContainerStats", 30s);
  if (!reply.ok()) return reply.status();
  UsageReadings running;
  for (const v1::ContainerStats& stats : reply->items()) {
    if (!stats.cpu().has_usage_ns()) continue;
    running[stats.attributes().id()] = {.name = stats.attributes().metadata().name(),
                                        .cpu_time = FromUnixNanos(stats.cpu().time()),
                                        .cpu_usage_ns = stats.cpu().usage_ns().value(),
                                        .memory_time = FromUnixNanos(stats.memory().time()),
                                        .working_set = stats.memory().has_working_set()
                                                           ? stats.memory().working_set().value()
                                                           : Count()};
  }
  return running;
}

}  // namespace cristat::runtime
