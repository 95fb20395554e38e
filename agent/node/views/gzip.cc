#include "agent/node/views/gzip.h"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace cristat {

// Compressing is the largest part of what a scrape costs, and libdeflate is the fastest library
// that Debian also has as a static one.
void Gzip(const std::string& plain, std::string& compressed) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // The buffer is not zeroed, so only the pages that are written take memory.
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), plain.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(room);
  compressed.assign(buffer.get(), libdeflate_gzip_compress(compressor.get(), plain.data(),
                                                           plain.size(), buffer.get(), room));
}

}  // namespace cristat
