#pragma once

#include <utility>

#include "agent/history/profiles/profile.h"
#include "proto/query.pb.h"

// Turns a profile into its message of proto/query.proto, and back.
namespace cristat::query {

void Encode(const ProfileKey& key, const Profile& profile, v1::Profile& message);
std::pair<ProfileKey, Profile> Decode(const v1::Profile& message);

}  // namespace cristat::query
