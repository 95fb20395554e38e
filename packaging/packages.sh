# shellcheck shell=bash disable=SC2034
# What ./dev needs, by Debian 12's package names, and how it gets it.

libraries=(libprotobuf-dev libgrpc++-dev libgrpc-dev libabsl-dev libcgroup-dev libboost1.81-dev
  libboost-url1.81-dev libcli11-dev libssl-dev libyaml-cpp-dev rapidjson-dev libdeflate-dev
  libc-ares-dev libre2-dev zlib1g-dev libzstd-dev libncurses-dev libnghttp2-dev libarchive-dev
  libutfcpp-dev libbpf-dev libelf-dev libcap-dev)
build_packages=(g++ ccache cmake ninja-build pkg-config protobuf-compiler clang bpftool "${libraries[@]}")
# Unlike the default version, clang-tidy 22 passes over system headers, and is three times as fast.
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev clang-tidy-22 libclang-rt-14-dev
  python3-pytest python3-grpcio python3-protobuf python3-prometheus-client python3-cryptography
  python3-h2 python3-yaml containerd runc crun runsc containernetworking-plugins busybox-static iproute2
  iptables procps zstd qemu-system-x86 cpio e2fsprogs prometheus etcd-server openssl libfaketime
  strace systemd dbus tmux man-db zsh fish curl docker.io podman qemu-user-static tzdata rclone fuse3)
lint_packages=(git clang-format shellcheck python3-flake8 python3-mypy python3-typeshed)

kubernetes_version=1.34.3
cache=${XDG_CACHE_HOME:-$HOME/.cache}/cristat

# These are the architectures that are built, by Debian's name and the compiler's.
declare -A processors=([amd64]=x86_64 [arm64]=aarch64)

is_native() { [[ ${processors[$1]} == "$(uname -m)" ]]; }

fail() {
  echo "dev: $*" >&2
  exit 1
}

need_packages() { # NAME...
  local name missing=() as_root=()
  if ! grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; then
    echo "dev: this is not Debian 12, so install what stands for these yourself: $*" >&2
    return
  fi
  for name in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  if ((${#missing[@]} == 0)); then return; fi
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "dev: installing ${missing[*]}"
  "${as_root[@]}" bash -ec '
    # The tests start their own containerd, etcd and Prometheus: no package may start a service.
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
      trap "rm -f /usr/sbin/policy-rc.d" EXIT
      printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
      chmod +x /usr/sbin/policy-rc.d
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
  ' install "${missing[@]}"
}

need_cross_compiler() { # ARCHITECTURE
  need_packages "g++-${processors[$1]/_/-}-linux-gnu"
  packaging/make-sysroot "$1" "$cache/sysroot-$1" libc6-dev libgtest-dev libgmock-dev "${libraries[@]}"
}

# Debian has no Kubernetes, Helm or k9s, and its Prometheus cannot discover nodes. Tests that need them
# are skipped without them.
need_kubernetes() {
  local prefix=$cache/kubernetes-$kubernetes_version
  export PATH=$PATH:$prefix/bin
  if ls "$prefix"/bin/{kubelet,helm,prometheus,k9s} &>/dev/null; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "dev: there is no micromamba, so Kubernetes and Helm must be on PATH" >&2
    return
  fi
  echo "dev: installing Kubernetes $kubernetes_version, Helm, Prometheus and k9s from conda-forge"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    kubernetes-{node,server,client}="$kubernetes_version" kubernetes-helm=4.2.0 prometheus=2.34.0 k9s
}

# The S3 server for the archive's test, which Debian lacks too.
need_seaweedfs() {
  local prefix=$cache/seaweedfs
  export PATH=$PATH:$prefix/bin
  if command -v weed >/dev/null || ! command -v micromamba >/dev/null; then return; fi
  echo "dev: installing SeaweedFS from conda-forge"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge seaweedfs=4.18
}
