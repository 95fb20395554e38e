// Debian has ISA-L and libcgroup only as shared libraries. In the static binary these take the
// place of the files that use them.
#include <libdeflate.h>

#include <memory>
#include <new>

#include "agent/views/gzip.h"
#include "cgroups/libcgroup.h"

namespace cristat {

void Gzip(const std::string& plain, std::string& compressed) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // Not zeroed, so only the pages that are written take memory.
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), plain.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(room);
  compressed.assign(buffer.get(), libdeflate_gzip_compress(compressor.get(), plain.data(),
                                                           plain.size(), buffer.get(), room));
}

// The mount table, which is read next, tells the same.
std::vector<cgroups::ControllerMount> cgroups::MountsByLibcgroup() { return {}; }

}  // namespace cristat
