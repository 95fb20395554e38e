#include "agent/cluster/registration/ca_bundle.h"

#include <gtest/gtest.h>

#include "absl/strings/ascii.h"
#include "agent/net/self_signed.h"

namespace cristat::cluster {
namespace {

std::string NewCa() {
  return std::string{absl::StripAsciiWhitespace(net::SelfSigned({"a.b.svc"})->certificate)};
}

TEST(CaBundle, ANewCaIsAddedAtOnceAndTheFormerRemovedAnHourLater) {
  const std::string former = NewCa();
  const std::string own = NewCa();
  const std::string both = former + "\n" + own + "\n";
  const MonoTime start = MonoNow();
  CaBundle bundle;
  EXPECT_EQ(bundle.Update(former + "\n", {own}, start), both);
  EXPECT_EQ(bundle.Update(both, {own}, start), std::nullopt);
  EXPECT_EQ(bundle.Update(both, {own}, start + 59min), std::nullopt);
  EXPECT_EQ(bundle.Update(both, {own, former}, start + 61min), std::nullopt);
  EXPECT_EQ(bundle.Update(both, {own}, start + 61min), own + "\n");
  EXPECT_EQ(bundle.Update(own + "\n", {own}, start + 62min), std::nullopt);
  EXPECT_EQ(bundle.Update(own + "\n", {own}, start + 200min), std::nullopt);
}

TEST(CaBundle, AnEmptyOrDamagedBundleIsReplaced) {
  const std::string own = NewCa();
  for (const std::string& text : {std::string(), std::string("\n"), NewCa().substr(0, 200)}) {
    EXPECT_EQ(CaBundle().Update(text, {own}, MonoNow()), own + "\n");
  }
}

}  // namespace
}  // namespace cristat::cluster
