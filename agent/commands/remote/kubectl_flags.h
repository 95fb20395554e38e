#pragma once

#include <map>
#include <string>
#include <vector>

namespace cristat::remote {

// The flags of `kubectl options`, as given. The maps' keys are their names, without dashes.
struct KubectlFlags {
  std::string kubeconfig;
  std::string context;
  std::string request_timeout;
  std::map<std::string, std::vector<std::string>> values;
  std::map<std::string, bool> switches;

  // Returns those that were given, as "--name=value". Leaves out --request-timeout, which `kubectl
  // proxy` ignores, and which keeps kubectl in a pod from using the pod's account.
  std::vector<std::string> Arguments() const;

  // The same without --token and --password, for a command that is printed.
  std::vector<std::string> PublicArguments() const;

  // Returns those of "--token" and "--password" that were given.
  std::vector<std::string> SecretFlags() const;

  // Hides the values of --token and --password, which a wrapper or a gateway may echo.
  std::string Redact(std::string text) const;
};

}  // namespace cristat::remote
