#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/net/message.h"
#include "agent/net/openssl.h"

namespace cristat::net {

// Gives an HTTPS address its certificate, and decides who is served there. Only the server's I/O
// thread calls it.
class AccessControl {
 public:
  struct Caller {
    std::string address;
    bool was_refused = false;  // An earlier request on its connection got a 401.
  };
  using Callback = std::function<void(std::optional<Response> refusal)>;

  virtual ~AccessControl() = default;

  // Makes the TLS session for a new connection, or returns null if it cannot.
  virtual Owned<SSL> NewSession() = 0;

  // Tells that a client has refused the server's certificate.
  virtual void NoteDistrust() {}

  // May refuse a client right after the handshake, before any of its request is read.
  virtual std::optional<Response> CheckSession(const SSL* /*session*/) { return std::nullopt; }

  // Calls `done` once, either before it returns or later on the same thread. The request lasts
  // until then, and gets its user here. The headers, whose names are in lower case, may be large
  // and last only until it returns.
  virtual void Check(const SSL* session, const Caller& caller, const Headers& headers,
                     Request& request, Callback done) = 0;
};

}  // namespace cristat::net
