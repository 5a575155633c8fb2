#include "sink/postgres/ddl/migration_state/refusal_warnings.h"

#include <utility>

#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

std::string digest_of(const Object& object) {
  std::string facts = object.text;
  for (const auto& [trait, value] : object.traits) facts += fmt::format("\n{}={}", trait, value);
  return to_hex(view(hash_of(facts)).substr(0, 8));
}

// Wrong syntax, an unknown name, a missing right, feature or file: the target finds those before it reads a row.
bool is_caused_by_rows(const pg::SqlError& refusal) {
  const std::string& state = refusal.sqlstate();
  return state.starts_with("21") || state.starts_with("22") || state.starts_with("23") || state.starts_with("54") ||
         state.starts_with("P0");
}

}  // namespace

void Warnings::about(const Object& object, const std::function<void()>& work) {
  try {
    work();
  } catch (const pg::SqlError& refusal) {
    if (is_lock_failure(refusal)) throw;
    const std::string cause = missing_need(object);
    const bool lacks_right = cause.empty() && refusal.sqlstate() == "42501";
    throw Error(lacks_right ? Remedy("`fanlog check --sql {}` tells the role's needs", sink_) : Remedy(""),
                "the target cannot take the change of {}: {}", object.title(), cause.empty() ? refusal.what() : cause);
  }
}

bool Warnings::attempt(const Object& object, const std::string& sql, std::string_view fate) {
  const auto refusal = target_.refusal_of("{}", sql);
  if (refusal) warn_of_refusal(object, fate, *refusal);
  return !refusal;
}

void Warnings::retry(const Object& object, const std::function<void()>& work) {
  warned_.erase(object.key);
  work();
  if (!warned_.contains(object.key)) ledger_.set_warning(object.key, std::nullopt);
}

void Warnings::warn_of_refusal(const Object& object, std::string_view fate, const pg::SqlError& refusal) {
  if (may_pass(refusal)) throw pg::SqlError(refusal);
  // A view may rest on a primary key that waits for its table's load. It is tried again then.
  const bool is_view = object.kind == Kind::View || object.kind == Kind::MaterializedView;
  if (is_view && refusal.sqlstate() == "42803" && loads_.any()) return loads_.postpone(object);
  if (const std::string cause = missing_need(object); !cause.empty()) {
    return warn(object, fmt::format("{} {}, as {}", object.title(), fate, cause));
  }
  std::string text = fmt::format("{} {}: {}", object.title(), fate, refusal.what());
  if (object.kind == Kind::Extension && refusal.sqlstate() == "42501" && ledger_.find(object.key) == nullptr) {
    text += fmt::format(
        ". The sink's role may create only trusted extensions; run there as a superuser: CREATE EXTENSION {} SCHEMA {} "
        "CASCADE",
        object.path(), quote_name(object.schema));
  }
  // PostgreSQL 14 reports a missing control file with the first code, and later versions with the second.
  if (object.kind == Kind::Extension && (refusal.sqlstate() == "58P01" || refusal.sqlstate() == "0A000")) {
    text += ". Install the extension's package on the target's host";
  }
  if (object.kind == Kind::Collation && ledger_.find(object.key) == nullptr) {
    text += fmt::format(". Install its locale on the target's host, or create a collation {} there", object.path());
  }
  warn(object, text, is_caused_by_rows(refusal));
}

void Warnings::warn(const Object& object, const std::string& text, bool caused_by_rows) {
  const Warning* former = ledger_.warning(object.key);
  if (former == nullptr || former->text != text) log::warning("{}", text);
  ledger_.set_warning(object.key, Warning{text, caused_by_rows ? digest_of(object) : ""});
  warned_.insert(object.key);
}

void Warnings::forget_needless(const Diff& diff) {
  std::vector<std::string> needless;
  for (const auto& entry : ledger_.warnings()) {
    if (diff.goal().scope.contains(definition_key(entry.first)) && diff.wanted(entry.first) == nullptr)
      needless.push_back(entry.first);
  }
  for (const std::string& key : needless) ledger_.set_warning(key, std::nullopt);
}

bool Warnings::failed_before(const Object& object) {
  const Warning* former = ledger_.warning(object.key);
  if (former == nullptr || former->digest != digest_of(object)) return false;
  warned_.insert(object.key);
  return true;
}

bool Warnings::has_warned_of_part(const std::string& host_key) const {
  const std::string prefix = host_key + '/';
  const auto warned = warned_.lower_bound(prefix);
  return warned != warned_.end() && warned->starts_with(prefix);
}

std::string Warnings::missing_need(const Object& object) const {
  for (const std::string& need : object.needs) {
    for (const std::string& key : {need, definition_key(need)}) {
      const Warning* warning = ledger_.warning(key);
      if (warning != nullptr && key != object.key && ledger_.find(key) == nullptr) return warning->text;
    }
  }
  return "";
}

}  // namespace fanlog::ddl
