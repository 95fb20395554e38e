#include "cgroups/block_io.h"

#include <algorithm>

namespace cristat::cgroups {
namespace {

struct Column {
  absl::string_view key;
  Count DeviceIo::*field;
};

void Set(BlockIo& io, procfs::DeviceNumber device, std::initializer_list<Column> columns,
         absl::string_view key, Count value) {
  const auto* column = std::ranges::find(columns, key, &Column::key);
  if (column == columns.end() || !value) return;
  auto* row = std::ranges::find(io, device, &DeviceIo::device);
  if (row == io.end()) row = &io.emplace_back(DeviceIo{.device = device});
  row->*column->field = value;
}

// Sample line: "259:0 Read 4096".
void ParseV1(absl::string_view text, BlockIo& io, std::initializer_list<Column> columns) {
  for (absl::string_view line : procfs::Lines(text)) {
    const auto device = procfs::ParseDeviceNumber(procfs::TakeWord(line));
    const absl::string_view key = procfs::TakeWord(line);
    if (device) Set(io, *device, columns, key, procfs::TakeCount(line));
  }
}

}  // namespace

// Sample line: "8:0 rbytes=4096 wbytes=0 rios=1 wios=0 dbytes=0 dios=0".
void ParseIoStat(absl::string_view text, BlockIo& io) {
  for (absl::string_view line : procfs::Lines(text)) {
    std::optional<procfs::DeviceNumber> device;
    while (!line.empty()) {
      absl::string_view value = procfs::TakeWord(line);
      // Some kernels end a device without values with no newline: "252:0 8:0 rbytes=...".
      if (const auto next = procfs::ParseDeviceNumber(value)) device = next;
      if (!device) break;
      const absl::string_view key = procfs::TakeUntil(value, '=');
      Set(io, *device,
          {{"rbytes", &DeviceIo::read_bytes},
           {"wbytes", &DeviceIo::written_bytes},
           {"rios", &DeviceIo::reads},
           {"wios", &DeviceIo::writes},
           {"cost.usage", &DeviceIo::cost_usage_us},
           {"cost.wait", &DeviceIo::cost_wait_us},
           {"cost.indebt", &DeviceIo::cost_indebt_us},
           {"cost.indelay", &DeviceIo::cost_indelay_us}},
          key, procfs::ParseCount(value));
    }
  }
}

void ParseServicedBytes(absl::string_view text, BlockIo& io) {
  ParseV1(text, io,
          {{"Read", &DeviceIo::read_bytes},
           {"Write", &DeviceIo::written_bytes},
           {"Sync", &DeviceIo::sync_bytes},
           {"Async", &DeviceIo::async_bytes},
           {"Discard", &DeviceIo::discarded_bytes},
           {"Total", &DeviceIo::total_bytes}});
}

void ParseServicedOperations(absl::string_view text, BlockIo& io) {
  ParseV1(text, io, {{"Read", &DeviceIo::reads}, {"Write", &DeviceIo::writes}});
}

// On v1, only the blkio.throttle.* files count under every I/O scheduler. Their recursive forms
// came with Linux 4.16.
BlockIoReader::BlockIoReader(const Layout& layout, absl::string_view cgroup)
    : folder_(layout.Locate(Controller::kBlkio, cgroup)),
      recursive_(folder_.v1() &&
                 procfs::Exists(folder_.path + "/blkio.throttle.io_service_bytes_recursive")),
      bytes_(!folder_.v1() ? "io.stat"
             : recursive_  ? "blkio.throttle.io_service_bytes_recursive"
                           : "blkio.throttle.io_service_bytes"),
      operations_(recursive_ ? "blkio.throttle.io_serviced_recursive"
                             : "blkio.throttle.io_serviced") {}

std::optional<BlockIo> BlockIoReader::Read(procfs::FileReader& reader) {
  const auto text = folder_ ? reader.Read(folder_, bytes_) : std::nullopt;
  if (!text) return std::nullopt;
  BlockIo io;
  if (folder_.v1()) {
    ParseServicedBytes(*text, io);
    if (io.empty()) return io;
    ParseServicedOperations(reader.Read(folder_, operations_).value_or(""), io);
  } else {
    ParseIoStat(*text, io);
  }
  return io;
}

}  // namespace cristat::cgroups
