#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "agent/base/log.h"
#include "agent/net/credential.h"
#include "agent/net/errors.h"
#include "agent/net/openssl.h"

namespace cristat::net {

// Holds a value made from files that may be replaced at any time. They are read again when the
// value is used, at most once a second. That costs nothing while idle, and sees through renames and
// the swapped symlinks of a mounted Secret alike. Not thread-safe.
template <typename Value>
class Reloaded {
 public:
  using Texts = std::vector<std::string>;  // One for each source.
  using Reader = std::function<absl::StatusOr<Texts>()>;
  using Parser = std::function<absl::StatusOr<Value>(const Texts&)>;

  static absl::StatusOr<Reloaded> Load(std::string name, std::vector<Credential> sources,
                                       Parser parser) {
    Reloaded loaded(std::move(name), ReaderOf(std::move(sources)), std::move(parser));
    const absl::StatusOr<bool> changed = loaded.Refresh();
    if (!changed.ok()) return Annotate(loaded.name_, changed.status());
    return loaded;
  }

  static Reader ReaderOf(std::vector<Credential> sources) {
    return [sources = std::move(sources)]() -> absl::StatusOr<Texts> {
      Texts texts;
      for (const Credential& source : sources) {
        absl::StatusOr<std::string> text = source.Read();
        if (!text.ok()) return text.status();
        texts.push_back(*std::move(text));
      }
      return texts;
    };
  }

  // For texts that are expected later. `placeholder` is the value until then.
  static Reloaded Await(std::string name, Reader reader, Parser parser, Value placeholder) {
    Reloaded awaited(std::move(name), std::move(reader), std::move(parser));
    awaited.value_ = std::move(placeholder);
    return awaited;
  }

  // Returns the value from the last files that were valid.
  const Value& Get(MonoTime now = MonoNow()) {
    if (now < next_read_) return value_;
    next_read_ = now + 1s;
    const absl::StatusOr<bool> changed = Refresh();
    if (!changed.ok()) {
      if (texts_.empty()) return value_;
      faults_.Failed(name_, absl::StrCat(changed.status().message(), "; keeping the previous one"));
    } else if (*changed) {
      Log(absl::StrCat(name_, ": reloaded"));
      faults_ = FaultLog();
    } else {
      faults_.Succeeded(name_);
    }
    return value_;
  }

 private:
  Reloaded(std::string name, Reader reader, Parser parser)
      : name_(std::move(name)), reader_(std::move(reader)), parser_(std::move(parser)) {}

  absl::StatusOr<bool> Refresh() {
    absl::StatusOr<Texts> texts = reader_();
    if (!texts.ok()) return texts.status();
    if (*texts == texts_) return false;
    absl::StatusOr<Value> value = parser_(*texts);
    if (!value.ok()) return value.status();
    value_ = *std::move(value);
    texts_ = *std::move(texts);
    return true;
  }

  std::string name_;
  Reader reader_;
  Parser parser_;
  Texts texts_;
  Value value_;
  MonoTime next_read_;
  FaultLog faults_;
};

using ReloadedTls = Reloaded<Owned<SSL_CTX>>;

}  // namespace cristat::net
