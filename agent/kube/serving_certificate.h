#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "agent/kube/https_options.h"
#include "agent/net/reloaded.h"

namespace cristat::kube {

// Returns whether `path` is the certificate that kubelet gets by serverTLSBootstrap, and is not
// there yet.
bool AwaitsKubeletCertificate(const std::string& path);

// Loads the certificate that the flags name. If they name none, or one that kubelet has yet to get,
// a self-signed one is served meanwhile.
absl::StatusOr<net::ReloadedTls> LoadServingCertificate(const HttpsOptions& options);

}  // namespace cristat::kube
