#pragma once

#include <set>
#include <string>

#include "agent/net/tls.h"

namespace cristat::net {

// Returns a new key and a serving certificate for `node_name`, localhost and the addresses that
// this machine has now, together in one PEM text.
absl::StatusOr<std::string> SelfSignedPem(const std::string& node_name);

// Returns a TLS context that serves a new SelfSignedPem.
absl::StatusOr<Owned<SSL_CTX>> SelfSignedContext(const std::string& node_name);

struct KeyPair {
  std::string certificate;
  std::string key;
};

// Returns a new key and a serving certificate for `hosts` alone, as PEM. The certificate is its own
// CA, and lasts ten years.
absl::StatusOr<KeyPair> SelfSigned(const std::set<std::string>& hosts);

}  // namespace cristat::net
