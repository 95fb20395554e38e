#include "agent/node/collectors/discovery/kubelet.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "agent/base/unix_socket.h"
#include "cgroups/paths.h"
#include "procfs/process.h"

namespace cristat {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

constexpr const char* kDefaultEndpoint = "unix:///run/containerd/containerd.sock";

// The last value of a flag, or nothing. Kubelet takes underscores for dashes.
std::string ValueOf(const Arguments& arguments, absl::string_view flag) {
  std::string value;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const size_t equals = arguments[i].find('=');
    if (absl::StrReplaceAll(arguments[i].substr(0, equals), {{"_", "-"}}) != flag) continue;
    if (equals != std::string::npos) {
      value = arguments[i].substr(equals + 1);
    } else if (i + 1 < arguments.size()) {
      value = arguments[++i];
    }
  }
  return value;
}

class Settings {
 public:
  Settings(const Host& host, fs::path working_folder)
      : host_(host), working_folder_(std::move(working_folder)) {}

  // The words in a file of flags, such as kubeadm and MicroK8s write.
  Arguments ReadArguments(const std::string& path) {
    const std::string text =
        absl::StrReplaceAll(Read(path), {{"${SNAP_COMMON}", "/var/snap/microk8s/common"},
                                         {"${SNAP_DATA}", "/var/snap/microk8s/current"}});
    Arguments words;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      if (absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#")) continue;
      for (absl::string_view word :
           absl::StrSplit(line, absl::ByAnyChar(" \t\r\"'"), absl::SkipEmpty())) {
        // The value follows as a word of its own if it was in quotes.
        words.emplace_back(absl::StripSuffix(word, "="));
      }
    }
    return words;
  }

  // A flag wins over the drop-in files, and those over the main file.
  absl::StatusOr<KubeletEndpoint> Endpoint(const Arguments& arguments, bool is_running) {
    std::string endpoint = ValueOf(arguments, "--container-runtime-endpoint");
    if (endpoint.empty()) {
      endpoint = kDefaultEndpoint;
      for (const std::string& file : ConfigurationFiles(arguments)) ReadEndpoint(file, endpoint);
    }
    if (!status_.ok()) return status_;
    const absl::StatusOr<std::string> socket = SocketPath("kubelet's endpoint", endpoint);
    if (!socket.ok()) return socket.status();
    return KubeletEndpoint{*socket, is_running};
  }

 private:
  std::string Read(const std::string& path) {
    const auto text = reader_.Read("", host_.LocalPath((working_folder_ / path).string()));
    if (!text) status_.Update(absl::UnavailableError("cannot read kubelet's " + path));
    return std::string{text.value_or("")};
  }

  std::vector<std::string> ConfigurationFiles(const Arguments& arguments) {
    std::vector<std::string> files;
    if (std::string main = ValueOf(arguments, "--config"); !main.empty()) files.push_back(main);
    const std::string folder = ValueOf(arguments, "--config-dir");
    if (folder.empty()) return files;
    const fs::path reached = host_.LocalPath((working_folder_ / folder).string());
    std::set<fs::path> drop_ins;
    std::error_code error;
    for (fs::recursive_directory_iterator it(reached, error), end; !error && it != end;
         it.increment(error)) {
      if (it->path().extension() == ".conf")
        drop_ins.insert(it->path().lexically_relative(reached));
    }
    if (error) status_.Update(absl::UnavailableError("cannot read kubelet's " + folder));
    for (const fs::path& drop_in : drop_ins) files.push_back(folder / drop_in);
    return files;
  }

  void ReadEndpoint(const std::string& file, std::string& endpoint) {
    try {
      const YAML::Node settings = YAML::Load(Read(file));
      const auto named = settings["containerRuntimeEndpoint"].as<std::string>("");
      if (!named.empty() && named != "null") endpoint = named;
    } catch (const YAML::Exception&) {
      status_.Update(absl::UnavailableError(absl::StrCat("kubelet's ", file, " is not YAML")));
    }
  }

  const Host& host_;
  const fs::path working_folder_;
  procfs::FileReader reader_;
  absl::Status status_;
};

absl::StatusOr<KubeletEndpoint> FromKubeadmFiles(const Host& host) {
  const std::string flags = host.kubelet_root + "/kubeadm-flags.env";
  const std::string configuration = host.kubelet_root + "/config.yaml";
  if (!procfs::Exists(host.LocalPath(configuration))) return absl::NotFoundError("none is running");
  Settings settings(host, "/");
  Arguments arguments;
  if (procfs::Exists(host.LocalPath(flags))) arguments = settings.ReadArguments(flags);
  arguments.push_back("--config=" + configuration);
  return settings.Endpoint(arguments, /*is_running=*/false);
}

}  // namespace

std::optional<uint64_t> FindNodeProcess(const Host& host, procfs::FileReader& reader,
                                        absl::Span<const absl::string_view> names) {
  for (const std::string& folder : reader.Subdirectories(host.proc_root)) {
    const procfs::Count pid = procfs::ParseCount(folder);
    if (!pid) continue;
    const std::string process = absl::StrCat(host.proc_root, "/", folder);
    const auto name = absl::StripSuffix(reader.Read(process, "comm").value_or(""), "\n");
    if (std::ranges::count(names, name) == 0) continue;
    const absl::string_view cgroups = reader.Read(process, "cgroup").value_or("");
    // A node that is itself a container has an ID in every path, but not below its own root.
    const std::optional<std::string> cgroup = host.layout.CgroupOfProcess(cgroups);
    if (!cgroups::ContainerIdIn(cgroup ? *cgroup : cgroups).empty()) continue;
    const auto stat = reader.Parse(process, "stat", procfs::ParseProcessStat);
    if (stat && stat->state != 'Z') return pid;
  }
  return std::nullopt;
}

absl::StatusOr<KubeletEndpoint> FindKubeletEndpoint(const Host& host) {
  procfs::FileReader reader;
  const auto pid =
      FindNodeProcess(host, reader, {"kubelet", "kubelite", "k3s-server", "k3s-agent"});
  if (reader.hit_resource_limit()) return absl::UnavailableError(reader.TakeFaults().first);
  if (!pid) return FromKubeadmFiles(host);

  const std::string process = absl::StrCat(host.proc_root, "/", *pid);
  if (absl::StartsWith(reader.Read(process, "comm").value_or(""), "k3s")) {
    return absl::UnavailableError("k3s hides the flags of its kubelet");
  }
  const absl::string_view command = reader.Read(process, "cmdline").value_or("");
  if (command.empty()) return absl::UnavailableError("cannot read kubelet's flags");
  Arguments arguments = absl::StrSplit(command, '\0');
  std::error_code ignored;
  Settings settings(host, "/" / fs::read_symlink(process + "/cwd", ignored));
  if (const std::string file = ValueOf(arguments, "--kubelet-args-file"); !file.empty()) {
    arguments = settings.ReadArguments(file);
  }
  return settings.Endpoint(arguments, /*is_running=*/true);
}

}  // namespace cristat
