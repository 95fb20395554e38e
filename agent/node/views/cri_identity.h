#pragma once

#include "agent/model/inventory.h"
#include "proto/cri.pb.h"

// Fills in the fields that a list's items and a stats reply's attributes share.
namespace cristat {

template <typename Message>
void SetIdentity(const Identity& identity, Message& message) {
  const auto copy = [](const Labels& from, auto* to) {
    for (const auto& [key, value] : from) {
      v1::Pair* pair = to->Add();
      pair->set_key(key);
      pair->set_value(value);
    }
  };
  message.set_id(identity.id);
  message.mutable_metadata()->set_name(identity.name);
  message.mutable_metadata()->set_attempt(identity.attempt);
  copy(identity.labels, message.mutable_labels());
  copy(identity.annotations, message.mutable_annotations());
}

template <typename Message>
void SetSandboxIdentity(const Sandbox& sandbox, Message& message) {
  SetIdentity(sandbox, message);
  message.mutable_metadata()->set_uid(sandbox.uid);
  message.mutable_metadata()->set_namespace_name(sandbox.namespace_name);
}

}  // namespace cristat
