#include "agent/views/gzip.h"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace cristat {

void Gzip(const std::string& plain, std::string& compressed) {
  constexpr int kFastestLevel = 1;
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(kFastestLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // Room for the worst case, of which only the pages that are written take any memory.
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), plain.size());
  const auto scratch = std::make_unique_for_overwrite<char[]>(room);
  compressed.assign(scratch.get(), libdeflate_gzip_compress(compressor.get(), plain.data(),
                                                            plain.size(), scratch.get(), room));
}

}  // namespace cristat
