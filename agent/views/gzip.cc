#include "agent/views/gzip.h"

#include <isa-l/igzip_lib.h>

#include <cstdlib>
#include <memory>

#include "agent/views/output.h"

namespace cristat {

// ISA-L, because compressing is the largest part of what a scrape costs.
void Gzip(const std::string& plain, std::string& compressed) {
  constexpr uint32_t kStep = 64 << 10;
  const auto stream = std::make_unique<isal_zstream>();
  const auto scratch = std::make_unique_for_overwrite<uint8_t[]>(ISAL_DEF_LVL1_DEFAULT);
  isal_deflate_init(stream.get());
  stream->level = 1;
  stream->level_buf = scratch.get();
  stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
  stream->gzip_flag = IGZIP_GZIP;
  stream->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(plain.data()));
  stream->avail_in = static_cast<uint32_t>(plain.size());
  stream->end_of_stream = 1;

  Output out(compressed);
  while (stream->internal_state.state != ZSTATE_END) {
    stream->next_out = reinterpret_cast<uint8_t*>(out.Reserve(kStep));
    stream->avail_out = kStep;
    if (isal_deflate(stream.get()) != COMP_OK) std::abort();  // only for wrong settings
    out.Advance(reinterpret_cast<char*>(stream->next_out));
  }
}

}  // namespace cristat
