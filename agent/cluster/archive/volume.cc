#include "agent/cluster/archive/volume.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zlib.h>

#include <boost/endian/arithmetic.hpp>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "agent/history/blocks/block.h"
#include "agent/history/wire/span_messages.h"
#include "proto/archive.pb.h"

namespace cristat::cluster::archive {
namespace {

namespace format = cristat::archive::v1;

constexpr absl::string_view kFileMagic = "cristatA";
constexpr size_t kMaxIndexBytes = 8 << 20;

// A file has this, its index, and then its blocks.
struct FileHeader {
  std::array<char, kFileMagic.size()> magic;
  boost::endian::little_uint32_t index_size;
  boost::endian::little_uint32_t index_checksum;
};

uint32_t Crc32(absl::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

absl::Status FileError(const std::string& path, int error = errno) {
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat(path, ": ", std::generic_category().message(error))};
}

void EncodePart(const Part& part, format::Part& message) {
  message.set_node(part.node);
  message.set_since(ToUnixSeconds(part.span.since));
  message.set_until(ToUnixSeconds(part.span.until));
  message.mutable_namespaces()->Add(part.namespaces.begin(), part.namespaces.end());
  for (const BlockEntry& block : part.blocks) {
    format::Block& entry = *message.add_blocks();
    entry.set_size(block.size);
    entry.set_checksum(block.checksum);
    entry.set_since(ToUnixSeconds(block.span.since));
    entry.set_until(ToUnixSeconds(block.span.until));
    query::EncodeSpans(block.gaps, *entry.mutable_gaps());
  }
}

// Moves `offset` past the part's blocks.
Part DecodePart(const format::Part& message, Kind kind, uint64_t& offset) {
  Part part{message.node(),
            kind,
            {FromUnixSeconds(message.since()), FromUnixSeconds(message.until())},
            {message.namespaces().begin(), message.namespaces().end()}};
  for (const format::Block& entry : message.blocks()) {
    part.blocks.push_back({static_cast<uint32_t>(offset),
                           entry.size(),
                           entry.checksum(),
                           {FromUnixSeconds(entry.since()), FromUnixSeconds(entry.until())},
                           query::DecodeSpans(entry.gaps())});
    offset += history::kHeaderSize + entry.size();
  }
  return part;
}

std::string HeaderAndIndex(const SharedParts& parts) {
  format::Index message;
  for (const auto& part : parts) EncodePart(*part, *message.add_parts());
  const std::string index = message.SerializeAsString();
  FileHeader header{{}, static_cast<uint32_t>(index.size()), Crc32(index)};
  std::ranges::copy(kFileMagic, header.magic.begin());
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + index;
}

}  // namespace

uint32_t NamespaceHash(absl::string_view name) { return Crc32(name); }

// Times one call to the filesystem, for as long as it lives.
class Volume::Call {
 public:
  explicit Call(Volume& volume) : volume_(volume) { volume_.call_began_at_ = MonoNow(); }
  Call(const Call&) = delete;
  ~Call() { volume_.waited_ += MonoNow() - volume_.call_began_at_.exchange(MonoTime::max()); }

 private:
  Volume& volume_;
};

absl::StatusOr<std::vector<std::string>> Volume::List(const std::string& path) {
  const Call call(*this);
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return FileError(path, error.value());
  return names;
}

absl::StatusOr<std::vector<WallTime>> Volume::ListHours() {
  const auto names = List(folder_);
  if (!names.ok()) return names.status();
  std::vector<WallTime> hours;
  for (const std::string& name : *names) {
    if (const std::optional<WallTime> hour = ParseFolderName(name)) hours.push_back(*hour);
  }
  return hours;
}

absl::StatusOr<std::vector<FileName>> Volume::ListFiles(WallTime hour) {
  const std::string folder = FolderName(hour);
  const auto names = List(absl::StrCat(folder_, "/", folder));
  if (!names.ok()) return names.status();
  std::vector<FileName> files;
  for (const std::string& name : *names) {
    if (const auto file = FileName::Parse(absl::StrCat(folder, "/", name))) files.push_back(*file);
  }
  return files;
}

std::optional<uint64_t> Volume::FindCapacity() {
  const Call call(*this);
  struct statvfs status {};
  if (statvfs(folder_.c_str(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  return uint64_t{status.f_blocks} * status.f_frsize;
}

absl::StatusOr<uint64_t> Volume::Write(const FileName& name, const SharedParts& parts) {
  const std::string head = HeaderAndIndex(parts);
  const std::string folder = absl::StrCat(folder_, "/", FolderName(name.hour()));
  const std::string path = PathOf(name);
  const Call call(*this);
  if (mkdir(folder.c_str(), 0750) != 0 && errno != EEXIST) return FileError(folder);
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640));
  if (!file) return FileError(path);
  uint64_t size = 0;
  const auto append = [&](absl::string_view bytes) {
    size += bytes.size();
    for (ssize_t written = 0; !bytes.empty(); bytes.remove_prefix(written)) {
      if ((written = write(file.get(), bytes.data(), bytes.size())) < 0) return false;
    }
    return true;
  };
  if (append(head) &&
      std::ranges::all_of(parts, [&](const auto& part) { return append(part->bytes); }) &&
      fsync(file.get()) == 0) {
    // The pages would count toward the server's working set.
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    // A bucket may take the file, or refuse it, only now.
    if (close(file.release()) == 0) return size;
  }
  absl::Status status = FileError(path);
  file = {};
  unlink(path.c_str());
  return status;
}

absl::Status Volume::Remove(const FileName& name) {
  const std::string path = PathOf(name);
  const Call call(*this);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return FileError(path);
  rmdir(absl::StrCat(folder_, "/", FolderName(name.hour())).c_str());  // Fails unless it is empty.
  return absl::OkStatus();
}

void Volume::Close() {
  if (!file_) return;
  const Call call(*this);
  posix_fadvise(file_.get(), 0, 0, POSIX_FADV_DONTNEED);
  file_ = {};
}

absl::Status Volume::Open(const FileName& name) {
  if (file_ && file_name_ == name) return absl::OkStatus();
  Close();
  const std::string path = PathOf(name);
  const Call call(*this);
  file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file_) return FileError(path);
  file_name_ = name;
  // Most reads want a few KiB of a file that has those of hundreds of nodes.
  posix_fadvise(file_.get(), 0, 0, POSIX_FADV_RANDOM);
  return absl::OkStatus();
}

absl::StatusOr<FileIndex> Volume::ReadIndex(const FileName& name) {
  if (absl::Status status = Open(name); !status.ok()) return status;
  const std::string path = PathOf(name);
  const Call call(*this);
  struct stat status {};
  FileHeader header{};
  if (fstat(file_.get(), &status) != 0 || pread(file_.get(), &header, sizeof header, 0) < 0) {
    return FileError(path);
  }
  FileIndex index{.bytes = static_cast<uint64_t>(status.st_size)};
  std::string bytes(std::min<size_t>(header.index_size, kMaxIndexBytes), '\0');
  if (pread(file_.get(), bytes.data(), bytes.size(), sizeof header) < 0) return FileError(path);
  format::Index message;
  if (!std::ranges::equal(header.magic, kFileMagic) || bytes.empty() ||
      Crc32(bytes) != header.index_checksum || !message.ParseFromString(bytes)) {
    index.damage = absl::DataLossError(path + ": the checksum of its index is wrong");
    return index;
  }
  uint64_t offset = sizeof header + bytes.size();
  for (const format::Part& entry : message.parts()) {
    Part part = DecodePart(entry, name.kind, offset);
    if (offset > std::min<uint64_t>(index.bytes, INT32_MAX)) {
      index.damage = absl::DataLossError(path + ": it was not written to its end");
      break;
    }
    index.parts.push_back(std::move(part));
  }
  return index;
}

absl::StatusOr<recording::v1::Block> Volume::ReadBlock(const FileName& name,
                                                       const BlockEntry& block) {
  if (absl::Status status = Open(name); !status.ok()) return status;
  const Call call(*this);
  auto message = history::ReadBlock(
      file_.get(), {{.size = block.size, .checksum = block.checksum}, block.offset});
  if (message.ok()) return message;
  return absl::DataLossError(absl::StrCat(PathOf(name), ": the block at byte ", block.offset, ": ",
                                          message.status().message()));
}

}  // namespace cristat::cluster::archive
