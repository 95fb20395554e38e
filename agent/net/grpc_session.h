#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct nghttp2_session;

namespace cristat::net {

// The server's side of an HTTP/2 connection that carries one gRPC stream. It does no I/O.
//
// gRPC's own server keeps 135 KiB for each TLS connection, and wakes and writes for each message.
// That is too much for a server that all nodes of a cluster talk to, so this is built on nghttp2.
class GrpcSession {
 public:
  struct Call {
    std::string method;
    std::string authorization;
  };

  explicit GrpcSession(size_t max_message_bytes);
  GrpcSession(const GrpcSession&) = delete;
  ~GrpcSession();

  // Takes bytes from the client. Returns false if the connection is to be closed.
  bool Receive(absl::string_view bytes);

  // Appends the bytes that are to go to the client. Returns false if the connection is to be
  // closed.
  bool Flush(std::string& bytes);

  // Returns the call once, as soon as all its headers have come.
  std::optional<Call> TakeCall();

  // Returns the next message if all of it has come. Messages pile up until they are taken.
  absl::StatusOr<std::optional<std::string>> TakeMessage();

  // Returns whether the client has said that it sends no further message.
  bool is_half_closed() const { return is_half_closed_; }

  void Send(absl::string_view message);

  // Returns how much of what was sent waits for Flush, or for the client to make room.
  size_t unsent_bytes() const { return outgoing_.size(); }

  // Ends the call, with one more trailer. What the client sends from then on is dropped.
  void Finish(const absl::Status& status, std::string trailer_name, std::string trailer_value);
  bool is_finished() const { return trailers_ != nullptr; }

 private:
  struct Callbacks;

  struct Trailers {
    absl::Status status;
    std::string trailer_name;
    std::string trailer_value;
  };

  void Respond();

  const size_t max_message_bytes_;
  nghttp2_session* session_ = nullptr;
  int32_t stream_id_ = 0;
  std::optional<Call> call_;
  size_t header_bytes_ = 0;
  bool has_all_headers_ = false;
  bool has_responded_ = false;
  bool is_half_closed_ = false;
  bool is_cancelled_ = false;
  std::string incoming_;
  std::string outgoing_;
  std::unique_ptr<Trailers> trailers_;
};

}  // namespace cristat::net
