#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "agent/http/openssl.h"
#include "agent/http/user.h"

// Certificates and keys are PEM text. Every context speaks TLS 1.2 or later.
namespace cristat::http {

// Asks each client for a certificate and lets any or none pass: CertifiedUser is the judge.
absl::StatusOr<Owned<SSL_CTX>> ServerContext(absl::string_view chain, absl::string_view key);

// Trusts `authorities`, or the system's if empty. Shows no certificate if `chain` is empty.
absl::StatusOr<Owned<SSL_CTX>> ClientContext(absl::string_view authorities, absl::string_view chain,
                                             absl::string_view key);

// A session whose handshake fails unless the server's certificate is for `host`, a name or an IP
// address. Null if it cannot be made.
Owned<SSL> ClientSession(SSL_CTX* context, const std::string& host);

absl::StatusOr<Owned<X509_STORE>> TrustStore(absl::string_view authorities);

// The subject of the peer's certificate, if `authorities` vouch for it as a client at this moment.
std::optional<User> CertifiedUser(const SSL* session, X509_STORE* authorities);

// Encrypts `text` and appends the records to `records`, for the caller to send.
bool Encrypt(SSL* session, absl::string_view text, BIO* records);

}  // namespace cristat::http
