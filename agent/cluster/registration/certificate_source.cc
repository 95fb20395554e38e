#include "agent/cluster/registration/certificate_source.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "agent/net/reloaded.h"
#include "agent/net/self_signed.h"
#include "agent/net/tls.h"

namespace cristat::cluster {
namespace {

constexpr Duration kRenewBefore = std::chrono::days(365);
constexpr Duration kExpiryCheckInterval = 1h;

Certificate MakeCertificate(std::string chain, std::string key, absl::string_view ca) {
  return {std::move(chain), std::move(key), std::string{absl::StripAsciiWhitespace(ca)}};
}

absl::StatusOr<net::Reloaded<Certificate>> LoadFiles(const CertificateFiles& files) {
  return net::Reloaded<Certificate>::Load(
      absl::StrCat("--tls-cert-file ", files.chain, " with its key and --tls-ca-file ", files.ca),
      {{.path = files.chain}, {.path = files.key}, {.path = files.ca}},
      [](const auto& pem) -> absl::StatusOr<Certificate> {
        absl::Status status = net::ServerContext(pem[0], pem[1]).status();
        status.Update(net::TrustStore(pem[2]).status());
        if (!status.ok()) return status;
        return MakeCertificate(pem[0], pem[1], pem[2]);
      });
}

class SecretSource {
 public:
  SecretSource(boost::asio::io_context& io, kube::ApiClient& api, kube::ObjectName secret,
               std::string host, const CertificateFiles& initial, std::function<void()> on_change)
      : host_(std::move(host)), secret_(io, api, std::move(secret), std::move(on_change)) {
    if (auto files = LoadFiles(initial); files.ok()) initial_ = files->Get();
  }

  std::optional<Certificate> Get(absl::string_view trusted) {
    if (!secret_.watch().has_listed()) return std::nullopt;
    const std::string subject = "the Secret " + secret_.name().name;
    if (!secret_.exists()) {
      faults_.Failed(subject, "it is missing, and this server may not create it; apply the chart");
      return std::nullopt;
    }
    faults_.Succeeded(subject);
    Certificate stored = MakeCertificate(Data("tls.crt"), Data("tls.key"), Data("ca.crt"));
    if (stored != checked_ || MonoNow() >= next_check_) {
      checked_ = stored;
      next_check_ = MonoNow() + kExpiryCheckInterval;
      check_result_ = Check(stored);
      if (!check_result_.ok()) {
        Log(absl::StrCat(subject, " gets a certificate: ",
                         stored.chain.empty() ? "it has none" : check_result_.message()));
      }
    }
    if (check_result_.ok()) {
      initial_.reset();
      return stored;
    }
    if (initial_ && absl::StrContains(trusted, initial_->ca) && Check(*initial_).ok()) {
      Store(*initial_);
    } else if (const auto made = net::SelfSigned({host_}); made.ok()) {
      Store(MakeCertificate(made->certificate, made->key, made->certificate));
    } else {
      Log(made.status().message());
    }
    return std::nullopt;
  }

 private:
  std::string Data(const char* key) const {
    std::string text;
    absl::Base64Unescape(kube::Text(kube::Member(secret_.json(), "data", key)), &text);
    return text;
  }

  absl::Status Check(const Certificate& certificate) const {
    absl::Status status = net::ServerContext(certificate.chain, certificate.key).status();
    status.Update(net::VerifyServer(certificate.chain, certificate.ca, host_, kRenewBefore));
    return status;
  }

  void Store(const Certificate& certificate) {
    secret_.Write([](JsonWriter&) {},
                  [&](JsonWriter& json) {
                    json.Object("data", [&] {
                      json.Text("tls.crt", absl::Base64Escape(certificate.chain));
                      json.Text("tls.key", absl::Base64Escape(certificate.key));
                      json.Text("ca.crt", absl::Base64Escape(certificate.ca + "\n"));
                    });
                  });
  }

  const std::string host_;
  std::optional<Certificate> initial_;
  Certificate checked_;
  absl::Status check_result_;  // What Check said of `checked_`.
  MonoTime next_check_;
  FaultLog faults_;
  kube::NamedObject secret_;
};

}  // namespace

absl::StatusOr<CertificateSource> FromFiles(const CertificateFiles& files) {
  absl::StatusOr<net::Reloaded<Certificate>> loaded = LoadFiles(files);
  if (!loaded.ok()) return loaded.status();
  return [current = *std::move(loaded)](absl::string_view) mutable { return current.Get(); };
}

CertificateSource FromSecret(boost::asio::io_context& io, kube::ApiClient& api,
                             kube::ObjectName secret, std::string host,
                             const CertificateFiles& initial, std::function<void()> on_change) {
  return std::bind_front(&SecretSource::Get,
                         std::make_shared<SecretSource>(io, api, std::move(secret), std::move(host),
                                                        initial, std::move(on_change)));
}

}  // namespace cristat::cluster
