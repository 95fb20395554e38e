#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/base/clock.h"
#include "agent/net/openssl.h"

// Certificates and keys are PEM text. Every context speaks TLS 1.2 or later.
namespace cristat::net {

// Asks each client for a certificate and completes the handshake with any or none. VerifiedClient
// checks it later.
absl::StatusOr<Owned<SSL_CTX>> ServerContext(absl::string_view chain, absl::string_view key);

// Trusts `cas`, or the system's if empty. Shows no certificate if `chain` is empty.
absl::StatusOr<Owned<SSL_CTX>> ClientContext(absl::string_view cas, absl::string_view chain,
                                             absl::string_view key);

// Returns a session whose handshake fails unless the server's certificate is for `host`, which is a
// name or an IP address. It returns null if it cannot.
Owned<SSL> ClientSession(SSL_CTX* context, const std::string& host);

absl::StatusOr<Owned<X509_STORE>> TrustStore(absl::string_view cas);

// Checks that a client which trusts `cas` will still accept `chain` for `host` after `period`.
absl::Status VerifyServer(absl::string_view chain, absl::string_view cas, const std::string& host,
                          Duration period);

// Returns when the certificate that the context serves ends.
std::optional<WallTime> ExpiryOf(const SSL_CTX* context);

struct CertificateSubject {
  std::string common_name;
  std::vector<std::string> organizations;
};

// Returns the subject of the peer's certificate, if `cas` vouch for it as a client at this
// moment. They may be null, and then vouch for nobody.
std::optional<CertificateSubject> VerifiedClient(const SSL* session, X509_STORE* cas);

// Returns whether the peer has the key of the first certificate in `chain`, and has shown that.
bool ShowsCertificate(const SSL* session, absl::string_view chain);

}  // namespace cristat::net
