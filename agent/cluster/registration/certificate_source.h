#pragma once

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "agent/kube/named_object.h"

namespace cristat::cluster {

// A serving certificate and its authority, as PEM text.
struct Certificate {
  std::string chain;
  std::string key;
  std::string ca;  // Without white space around it.

  bool operator==(const Certificate&) const = default;
};

struct CertificateFiles {
  std::string chain;
  std::string key;
  std::string ca;
};

// Returns the certificate that all replicas are to serve, or nothing while there is no usable one.
// `trusted` is the agents' present CA bundle.
using CertificateSource = std::function<std::optional<Certificate>(absl::string_view trusted)>;

// Follows files that someone else renews.
absl::StatusOr<CertificateSource> FromFiles(const CertificateFiles& files);

// Follows a Secret, which must exist. Whenever that lacks a certificate for `host` with a year to
// go, a self-signed one is stored there. Of replicas that race, the first to write wins.
// If `initial` exists and is still trusted, it is stored instead, so that no client needs a new CA.
CertificateSource FromSecret(boost::asio::io_context& io, kube::ApiClient& api,
                             kube::ObjectName secret, std::string host,
                             const CertificateFiles& initial, std::function<void()> on_change);

}  // namespace cristat::cluster
