#include "agent/net/self_signed.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

#include <array>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "agent/net/address.h"

namespace cristat::net {
namespace {

constexpr int kClockSkewSeconds = 3600;
constexpr int kLifetimeDays = 3650;

// Leaves out link-local addresses, of which a node has one for each pod.
std::set<std::string> LocalAddresses() {
  std::set<std::string> addresses = {"127.0.0.1", "::1"};
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return addresses;
  for (const ifaddrs* entry = interfaces; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const int family = entry->ifa_addr->sa_family;
    const void* bytes = nullptr;
    if (family == AF_INET) {
      bytes = &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
    } else if (family == AF_INET6) {
      const in6_addr* v6 = &reinterpret_cast<const sockaddr_in6*>(entry->ifa_addr)->sin6_addr;
      if (!IN6_IS_ADDR_LINKLOCAL(v6)) bytes = v6;
    }
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (bytes != nullptr && inet_ntop(family, bytes, text.data(), text.size()) != nullptr) {
      addresses.emplace(text.data());
    }
  }
  freeifaddrs(interfaces);
  return addresses;
}

bool AddHosts(X509* certificate, const std::set<std::string>& hosts) {
  const Owned<GENERAL_NAMES> names(GENERAL_NAMES_new());
  for (const std::string& host : hosts) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr,
                                          IsIpAddress(host) ? GEN_IPADD : GEN_DNS, host.c_str(), 0);
    if (name == nullptr || sk_GENERAL_NAME_push(names.get(), name) <= 0) return false;
  }
  return X509_add1_ext_i2d(certificate, NID_subject_alt_name, names.get(), 0, 0) == 1;
}

bool AddExtension(X509* certificate, int kind, const char* value) {
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

bool Describe(X509* certificate, const std::set<std::string>& hosts) {
  uint64_t serial = 0;
  if (RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) != 1) return false;
  // A common name holds 64 bytes, and a node's name up to 253. The serial number sets the subject
  // apart from those of other nodes, for clients that trust several.
  const std::string common_name = absl::StrCat("cristat-", absl::Hex(serial));
  X509_NAME* subject = X509_get_subject_name(certificate);
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kClockSkewSeconds) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), kLifetimeDays, 0, nullptr) != nullptr &&
         X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(common_name.c_str()), -1,
                                    -1, 0) == 1 &&
         X509_set_issuer_name(certificate, subject) == 1 &&
         AddExtension(certificate, NID_basic_constraints, "critical,CA:FALSE") &&
         AddExtension(certificate, NID_ext_key_usage, "serverAuth") && AddHosts(certificate, hosts);
}

// Returns what has been written to a memory BIO.
std::string Contents(BIO* memory) {
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(memory, &data));
  return {data, size};
}

}  // namespace

absl::StatusOr<KeyPair> SelfSigned(const std::set<std::string>& hosts) {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509> certificate(X509_new());
  const Owned<BIO> pem(BIO_new(BIO_s_mem()));
  const Owned<BIO> key_pem(BIO_new(BIO_s_mem()));
  if (!key || !certificate || !pem || !key_pem || !Describe(certificate.get(), hosts) ||
      X509_set_pubkey(certificate.get(), key.get()) != 1 ||
      X509_sign(certificate.get(), key.get(), EVP_sha256()) <= 0 ||
      PEM_write_bio_X509(pem.get(), certificate.get()) != 1 ||
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) !=
          1) {
    return absl::InternalError("cannot make a self-signed certificate");
  }
  return KeyPair{Contents(pem.get()), Contents(key_pem.get())};
}

absl::StatusOr<std::string> SelfSignedPem(const std::string& node_name) {
  std::set<std::string> hosts = LocalAddresses();
  hosts.insert({node_name, "localhost"});
  const absl::StatusOr<KeyPair> made = SelfSigned(hosts);
  if (!made.ok()) return made.status();
  return made->certificate + made->key;
}

absl::StatusOr<Owned<SSL_CTX>> SelfSignedContext(const std::string& node_name) {
  const absl::StatusOr<std::string> pem = SelfSignedPem(node_name);
  return pem.ok() ? ServerContext(*pem, *pem) : pem.status();
}

}  // namespace cristat::net
