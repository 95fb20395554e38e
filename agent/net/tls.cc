#include "agent/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "agent/net/address.h"
#include "agent/net/errors.h"

namespace cristat::net {
namespace {

absl::Status OpenSslError(absl::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(absl::StrCat(what, " (", reason ? reason : "no reason", ")"));
}

Owned<BIO> Reader(absl::string_view text) {
  return Owned<BIO>(
      BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// OpenSSL's default would prompt on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

absl::StatusOr<std::vector<Owned<X509>>> ParseCertificates(absl::string_view pem) {
  ERR_clear_error();
  const Owned<BIO> reader = Reader(pem);
  std::vector<Owned<X509>> certificates;
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, NoPassphrase, nullptr)) {
    certificates.emplace_back(certificate);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return OpenSslError("a certificate is damaged or cut short");
  }
  ERR_clear_error();
  if (certificates.empty()) return absl::InvalidArgumentError("no PEM certificate found");
  return certificates;
}

absl::Status UseIdentity(SSL_CTX* context, absl::string_view chain, absl::string_view key_pem) {
  const auto certificates = ParseCertificates(chain);
  if (!certificates.ok()) return certificates.status();
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(key_pem).get(), nullptr, NoPassphrase, nullptr));
  if (!key) return absl::InvalidArgumentError("no whole, unencrypted PEM private key found");
  X509* leaf = certificates->front().get();
  if (X509_check_private_key(leaf, key.get()) != 1) {
    return absl::InvalidArgumentError("the private key does not match the certificate");
  }
  bool used = SSL_CTX_use_certificate(context, leaf) == 1 &&
              SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (size_t i = 1; used && i < certificates->size(); ++i) {
    used = SSL_CTX_add1_chain_cert(context, (*certificates)[i].get()) == 1;
  }
  return used ? absl::OkStatus() : OpenSslError("the certificate cannot be used");
}

absl::StatusOr<Owned<SSL_CTX>> NewContext(const SSL_METHOD* method) {
  Owned<SSL_CTX> context(SSL_CTX_new(method));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1 ||
      SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20") != 1) {
    return OpenSslError("cannot set up TLS");
  }
  // A resumed session would lack the client's intermediate certificates.
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  return context;
}

std::vector<std::string> SubjectValues(const X509* certificate, int field) {
  std::vector<std::string> values;
  const X509_NAME* subject = X509_get_subject_name(certificate);
  for (int i = -1; (i = X509_NAME_get_index_by_NID(subject, field, i)) >= 0;) {
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, i)));
    if (size < 0) return {};
    values.emplace_back(text, text + size);
    OPENSSL_free(text);
  }
  return values;
}

}  // namespace

absl::StatusOr<Owned<SSL_CTX>> ServerContext(absl::string_view chain, absl::string_view key) {
  auto context = NewContext(TLS_server_method());
  if (!context.ok()) return context;
  if (absl::Status used = UseIdentity(context->get(), chain, key); !used.ok()) return used;
  SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      context->get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  return context;
}

absl::StatusOr<Owned<SSL_CTX>> ClientContext(absl::string_view cas, absl::string_view chain,
                                             absl::string_view key) {
  auto context = NewContext(TLS_client_method());
  if (!context.ok()) return context;
  SSL_CTX_set_verify(context->get(), SSL_VERIFY_PEER, nullptr);
  if (cas.empty()) {
    SSL_CTX_set_default_verify_paths(context->get());
  } else {
    auto store = TrustStore(cas);
    if (!store.ok()) return Annotate("certificate authority", store.status());
    SSL_CTX_set_cert_store(context->get(), store->release());
  }
  if (chain.empty()) return context;
  const absl::Status used = UseIdentity(context->get(), chain, key);
  if (!used.ok()) return Annotate("client certificate", used);
  return context;
}

Owned<SSL> ClientSession(SSL_CTX* context, const std::string& host) {
  Owned<SSL> session(SSL_new(context));
  if (!session || host.empty()) return nullptr;
  X509_VERIFY_PARAM* expected = SSL_get0_param(session.get());
  X509_VERIFY_PARAM_set_hostflags(
      expected, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool set = IsIpAddress(host)
                       ? X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1
                       : X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size()) == 1 &&
                             SSL_set_tlsext_host_name(session.get(), host.c_str()) == 1;
  return set ? std::move(session) : nullptr;
}

absl::StatusOr<Owned<X509_STORE>> TrustStore(absl::string_view cas) {
  const auto certificates = ParseCertificates(cas);
  if (!certificates.ok()) return certificates.status();
  Owned<X509_STORE> store(X509_STORE_new());
  for (const Owned<X509>& certificate : *certificates) {
    if (X509_STORE_add_cert(store.get(), certificate.get()) != 1) {
      return OpenSslError("a certificate cannot be used");
    }
  }
  // Kubernetes trusts each certificate of a bundle, though it be an intermediate one.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  return store;
}

absl::Status VerifyServer(absl::string_view chain, absl::string_view cas, const std::string& host,
                          Duration period) {
  const auto certificates = ParseCertificates(chain);
  if (!certificates.ok()) return certificates.status();
  const auto store = TrustStore(cas);
  if (!store.ok()) return Annotate("certificate authority", store.status());
  const auto free_stack = [](STACK_OF(X509) * stack) { sk_X509_free(stack); };
  const std::unique_ptr<STACK_OF(X509), decltype(free_stack)> untrusted(sk_X509_new_null());
  for (const Owned<X509>& link : *certificates) sk_X509_push(untrusted.get(), link.get());
  const Owned<X509_STORE_CTX> check(X509_STORE_CTX_new());
  if (!check || X509_STORE_CTX_init(check.get(), store->get(), certificates->front().get(),
                                    untrusted.get()) != 1) {
    return OpenSslError("cannot verify a certificate");
  }
  X509_VERIFY_PARAM* expected = X509_STORE_CTX_get0_param(check.get());
  X509_VERIFY_PARAM_set1_host(expected, host.data(), host.size());
  X509_VERIFY_PARAM_set_time(
      expected, std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() + period));
  if (X509_verify_cert(check.get()) == 1) return absl::OkStatus();
  ERR_clear_error();
  const int error = X509_STORE_CTX_get_error(check.get());
  return absl::InvalidArgumentError(error == X509_V_ERR_CERT_HAS_EXPIRED
                                        ? "the certificate is near its end, or past it"
                                        : X509_verify_cert_error_string(error));
}

std::optional<WallTime> ExpiryOf(const SSL_CTX* context) {
  const X509* certificate = SSL_CTX_get0_certificate(context);
  std::tm end{};
  if (certificate == nullptr || ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &end) != 1) {
    return std::nullopt;
  }
  return FromUnixSeconds(timegm(&end));
}

bool ShowsCertificate(const SSL* session, absl::string_view chain) {
  const X509* shown = SSL_get0_peer_certificate(session);
  if (shown == nullptr || chain.empty()) return false;
  const auto known = ParseCertificates(chain);
  return known.ok() && X509_cmp(shown, known->front().get()) == 0;
}

std::optional<CertificateSubject> VerifiedClient(const SSL* session, X509_STORE* cas) {
  X509* certificate = SSL_get0_peer_certificate(session);
  if (certificate == nullptr || cas == nullptr) return std::nullopt;
  const Owned<X509_STORE_CTX> check(X509_STORE_CTX_new());
  if (!check ||
      X509_STORE_CTX_init(check.get(), cas, certificate, SSL_get_peer_cert_chain(session)) != 1 ||
      X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_CLIENT) != 1 ||
      X509_verify_cert(check.get()) != 1) {
    ERR_clear_error();
    return std::nullopt;
  }
  const std::vector<std::string> names = SubjectValues(certificate, NID_commonName);
  if (names.empty() || names.back().empty()) return std::nullopt;
  return CertificateSubject{names.back(), SubjectValues(certificate, NID_organizationName)};
}

}  // namespace cristat::net
