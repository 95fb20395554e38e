#include "agent/kube/reviewer.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"

namespace cristat::kube {
namespace {

// Returns a review's key in the caches, which has a fixed size and keeps no token in memory. Empty
// on failure.
std::string Digest(const std::string& text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
  if (SHA256(bytes, text.size(), digest.data()) == nullptr) return "";
  return {digest.begin(), digest.end()};
}

}  // namespace

Reviewer::Reviewer(const Kind& kind, const ReviewLimits& limits, ApiClient& api)
    : kind_(kind),
      limits_(limits),
      api_(api),
      granted_(limits.cached_verdicts,
               std::min(kind.granted_lifetime, limits.max_verdict_lifetime)),
      refused_(limits.cached_verdicts,
               std::min(kind.refused_lifetime, limits.max_verdict_lifetime)),
      waiter_slots_(limits.review_waiters),
      review_cost_(std::chrono::round<Duration>(std::chrono::duration<double>(1) /
                                                limits.reviews_per_second)),
      rate_(std::chrono::round<Duration>(review_cost_ * limits.review_burst)) {}

void Reviewer::Ask(const std::string& review, const std::string& client, Callback done) {
  const std::string key = Digest(review);
  if (key.empty()) return done(absl::InternalError("SHA-256 failed"));
  const MonoTime now = MonoNow();
  for (VerdictCache* cache : {&granted_, &refused_}) {
    if (const std::optional<Verdict> verdict = cache->Find(key, now)) return done(*verdict);
  }

  const bool is_new = !waiters_.contains(key);
  if (is_new && !rate_.Allows(client, review_cost_, now)) {
    return done(absl::ResourceExhaustedError(absl::StrCat("busy: it has used its share of ",
                                                          limits_.reviews_per_second, " ",
                                                          kind_.name, "s a second")));
  }
  if (!waiter_slots_.TryTake(client)) {
    return done(absl::ResourceExhaustedError(absl::StrCat(
        "busy: its share of ", limits_.review_waiters, " requests is waiting for a ", kind_.name)));
  }
  waiters_[key].push_back({client, std::move(done)});
  if (!is_new) return;
  rate_.Charge(client, review_cost_, now);
  api_.Post(kind_.path, review, limits_.review_timeout,
            [this, key](const absl::StatusOr<net::HttpsReply>& reply) {
              Complete(key, ParseReply(reply));
            });
}

absl::StatusOr<Verdict> Reviewer::ParseReply(const absl::StatusOr<net::HttpsReply>& reply) const {
  if (!reply.ok()) return reply.status();
  if (reply->status == 200 || reply->status == 201) return kind_.parse(reply->body);
  // A 403 names the permission that is missing. Other replies could quote the token under review.
  return absl::UnavailableError(
      absl::StrCat("the API server answered ", reply->status,
                   reply->status == 401 ? ": it does not accept cristat's own credential" : "",
                   reply->status == 403 ? absl::StrCat(": ", RefusalMessage(reply->body)) : ""));
}

void Reviewer::Complete(const std::string& key, const absl::StatusOr<Verdict>& verdict) {
  const std::vector<Waiter> waiters = std::move(waiters_[key]);
  waiters_.erase(key);
  for (const Waiter& waiter : waiters) waiter_slots_.Release(waiter.client);
  if (verdict.ok()) {
    faults_.Succeeded(kind_.name);
    (verdict->granted ? granted_ : refused_).Insert(key, *verdict, MonoNow());
  } else {
    faults_.Failed(kind_.name, verdict.status().message());
  }
  for (const Waiter& waiter : waiters) waiter.done(verdict);
}

}  // namespace cristat::kube
