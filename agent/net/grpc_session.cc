#include "agent/net/grpc_session.h"

#include <nghttp2/nghttp2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/endian/conversion.hpp>
#include <cstdlib>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/net/target.h"

namespace cristat::net {
namespace {

// Each message follows a byte that says whether it is compressed, and four of its length.
constexpr size_t kPrefixSize = 5;

// HTTP/2 can repeat a long header with one byte, so this counts them as they are when unpacked.
constexpr size_t kMaxHeaderBytes = 32 << 10;

// With a wide window, the server seldom has to write in order to renew it.
constexpr int32_t kWindowSize = 1 << 20;

const uint8_t* AsBytes(const char* text) { return reinterpret_cast<const uint8_t*>(text); }

absl::string_view AsText(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// nghttp2 copies both texts, and changes neither.
nghttp2_nv Header(absl::string_view name, absl::string_view value) {
  return {const_cast<uint8_t*>(AsBytes(name.data())), const_cast<uint8_t*>(AsBytes(value.data())),
          name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

// Each session gets a buffer for the largest frame, and only ever sends tiny ones. So the pages of
// a new buffer go back to the kernel, and take no memory unless they are written.
// Measured with 1,000 agents pushing: the replica's RSS is 80 MiB with this and 91 MiB without.
void* Reallocate(void* before, size_t size, void* /*data*/) {
  if (before != nullptr) return realloc(before, size);
  void* const buffer = malloc(size);
  const auto page = static_cast<size_t>(getpagesize());
  void* pages = buffer;
  if (buffer != nullptr && std::align(page, page, pages, size) != nullptr) {
    madvise(pages, size / page * page, MADV_DONTNEED);
  }
  return buffer;
}

constexpr nghttp2_mem kAllocator{
    .malloc = [](size_t size, void*) { return malloc(size); },
    .free = [](void* block, void*) { free(block); },
    .calloc = [](size_t count, size_t size, void*) { return calloc(count, size); },
    .realloc = Reallocate};

}  // namespace

struct GrpcSession::Callbacks {
  static GrpcSession& Of(void* self) { return *static_cast<GrpcSession*>(self); }

  static int BeginHeaders(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    if (Of(self).stream_id_ != 0) return NGHTTP2_ERR_CALLBACK_FAILURE;
    Of(self).stream_id_ = frame->hd.stream_id;
    Of(self).call_.emplace();
    return 0;
  }

  static int TakeHeader(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                        const uint8_t* name, size_t name_size, const uint8_t* value,
                        size_t value_size, uint8_t /*flags*/, void* self) {
    Of(self).header_bytes_ += name_size + value_size;
    if (Of(self).header_bytes_ > kMaxHeaderBytes) return NGHTTP2_ERR_CALLBACK_FAILURE;
    std::optional<Call>& call = Of(self).call_;
    if (!call || Of(self).has_all_headers_) return 0;
    const absl::string_view key = AsText(name, name_size);
    if (key == ":path") call->method = std::string{AsText(value, value_size)};
    if (key == "authorization") call->authorization = std::string{AsText(value, value_size)};
    return 0;
  }

  static int TakeData(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t stream_id,
                      const uint8_t* data, size_t size, void* self) {
    if (stream_id == Of(self).stream_id_ && !Of(self).is_finished()) {
      absl::StrAppend(&Of(self).incoming_, AsText(data, size));
    }
    return 0;
  }

  static int EndFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    const nghttp2_frame_hd& head = frame->hd;
    const bool is_of_call = head.type == NGHTTP2_HEADERS || head.type == NGHTTP2_DATA;
    if (!is_of_call || head.stream_id != Of(self).stream_id_) return 0;
    Of(self).has_all_headers_ = true;
    if ((head.flags & NGHTTP2_FLAG_END_STREAM) != 0) Of(self).is_half_closed_ = true;
    return 0;
  }

  static int CloseStream(nghttp2_session* /*session*/, int32_t stream_id, uint32_t /*error*/,
                         void* self) {
    if (stream_id == Of(self).stream_id_ && !Of(self).is_finished()) Of(self).is_cancelled_ = true;
    return 0;
  }

  static ssize_t GiveData(nghttp2_session* session, int32_t stream_id, uint8_t* data, size_t room,
                          uint32_t* flags, nghttp2_data_source* /*source*/, void* self) {
    std::string& outgoing = Of(self).outgoing_;
    if (const size_t size = outgoing.copy(reinterpret_cast<char*>(data), room); size > 0) {
      outgoing.erase(0, size);
      return static_cast<ssize_t>(size);
    }
    if (!Of(self).is_finished()) return NGHTTP2_ERR_DEFERRED;
    const Trailers& fields = *Of(self).trailers_;
    // Abseil's codes are gRPC's.
    const std::string code = absl::StrCat(fields.status.raw_code());
    const std::string message = PercentEncode(fields.status.message());
    const nghttp2_nv trailers[] = {Header("grpc-status", code), Header("grpc-message", message),
                                   Header(fields.trailer_name, fields.trailer_value)};
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const int error = nghttp2_submit_trailer(session, stream_id, trailers, std::size(trailers));
    return error == 0 ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
  }
};

GrpcSession::GrpcSession(size_t max_message_bytes) : max_message_bytes_(max_message_bytes) {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::BeginHeaders);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::TakeHeader);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::TakeData);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::EndFrame);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::CloseStream);
  nghttp2_mem allocator = kAllocator;  // The session keeps a copy.
  const int error = nghttp2_session_server_new3(&session_, callbacks, this, nullptr, &allocator);
  nghttp2_session_callbacks_del(callbacks);
  if (error != 0) throw std::bad_alloc();
  const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowSize}};
  nghttp2_submit_settings(session_, 0, settings, std::size(settings));
  nghttp2_session_set_local_window_size(session_, 0, 0, kWindowSize);
}

GrpcSession::~GrpcSession() { nghttp2_session_del(session_); }

bool GrpcSession::Receive(absl::string_view bytes) {
  return nghttp2_session_mem_recv(session_, AsBytes(bytes.data()), bytes.size()) >= 0 &&
         !is_cancelled_;
}

bool GrpcSession::Flush(std::string& bytes) {
  const uint8_t* data = nullptr;
  ssize_t size = 0;
  while ((size = nghttp2_session_mem_send(session_, &data)) > 0) {
    absl::StrAppend(&bytes, AsText(data, size));
  }
  return size == 0 && !is_cancelled_ && nghttp2_session_want_read(session_) != 0;
}

std::optional<GrpcSession::Call> GrpcSession::TakeCall() {
  return has_all_headers_ ? std::exchange(call_, std::nullopt) : std::nullopt;
}

absl::StatusOr<std::optional<std::string>> GrpcSession::TakeMessage() {
  if (incoming_.size() < kPrefixSize) return std::nullopt;
  if (incoming_[0] != 0) return absl::UnimplementedError("messages must not be compressed");
  const size_t size = boost::endian::load_big_u32(AsBytes(&incoming_[1]));
  if (size > max_message_bytes_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the message has ", size, " bytes, and the limit is ", max_message_bytes_));
  }
  if (incoming_.size() < kPrefixSize + size) return std::nullopt;
  std::string message = incoming_.substr(kPrefixSize, size);
  incoming_.erase(0, kPrefixSize + size);
  if (incoming_.empty()) incoming_.shrink_to_fit();
  return message;
}

void GrpcSession::Send(absl::string_view message) {
  uint8_t prefix[kPrefixSize] = {};
  boost::endian::store_big_u32(&prefix[1], message.size());
  absl::StrAppend(&outgoing_, AsText(prefix, kPrefixSize), message);
  Respond();
}

void GrpcSession::Finish(const absl::Status& status, std::string trailer_name,
                         std::string trailer_value) {
  trailers_ = std::make_unique<Trailers>(
      Trailers{status, std::move(trailer_name), std::move(trailer_value)});
  incoming_.clear();
  incoming_.shrink_to_fit();
  Respond();
}

void GrpcSession::Respond() {
  if (std::exchange(has_responded_, true)) {
    nghttp2_session_resume_data(session_, stream_id_);
    return;
  }
  const nghttp2_nv headers[] = {Header(":status", "200"),
                                Header("content-type", "application/grpc")};
  const nghttp2_data_provider body{.read_callback = Callbacks::GiveData};
  nghttp2_submit_response(session_, stream_id_, headers, std::size(headers), &body);
}

}  // namespace cristat::net
