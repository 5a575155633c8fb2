#include "sink/postgres/ddl/migration_state/object_diff.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace fanlog::ddl {
namespace {

// Parents come first, but trees are joined from the leaves up: a partition's index only serves its parent's once it is
// linked to those below. A half-built index comes after its table's partitions, as attaching one would give it the
// index.
std::tuple<Kind, int, int> turn_of(const Object& object) {
  if (object.has("half_built")) return {Kind::Attachment, -object.depth, 0};
  if (object.kind == Kind::IndexLink) return {Kind::Attachment, 1 - object.depth, 1};
  if (object.kind == Kind::Attachment) return {Kind::Attachment, -object.depth, 2};
  return {object.kind, object.depth, 0};
}

}  // namespace

Diff::Diff(Ledger& ledger, Goal goal) : ledger_(ledger), goal_(std::move(goal)) {
  std::stable_sort(goal_.wanted.begin(), goal_.wanted.end(),
                   [](const Object& one, const Object& other) { return turn_of(one) < turn_of(other); });
  for (const Object& object : goal_.wanted) wanted_[object.key] = &object;
}

void Diff::compare() {
  match_rebuilt_parts();
  for (const Object& object : goal_.wanted) {
    const Built* built = ledger_.find(object.key);
    if (built != nullptr && built->object != object) changed_[object.key] = built->object;
  }
}

// The source gives an index or a constraint a new id when it rebuilds it, as for a column's new type. The target does
// that by itself.
void Diff::match_rebuilt_parts() {
  for (const Object& part : goal_.wanted) {
    const bool costly =
        part.kind == Kind::Index || part.kind == Kind::Key || part.kind == Kind::Check || part.kind == Kind::ForeignKey;
    if (!costly || ledger_.find(part.key) != nullptr) continue;
    for (const std::string& key : ledger_.keys_of(part.host_key)) {
      Built built = *ledger_.find(key);
      const Object& former = built.object;
      if (wanted(key) != nullptr || former.kind != part.kind || former.text != part.text ||
          former.needs != part.needs || former.has("unique") != part.has("unique") ||
          (former.has("valid") && !part.has("valid"))) {
        continue;
      }
      ledger_.erase(key);
      built.object.key = part.key;
      ledger_.put(std::move(built));
      break;
    }
  }
}

const Object* Diff::wanted(const std::string& key) const {
  const auto found = wanted_.find(key);
  return found == wanted_.end() ? nullptr : found->second;
}

std::vector<const Object*> Diff::wanted_parts(const std::string& key) const {
  std::vector<const Object*> parts;
  const std::string prefix = key + '/';
  for (auto at = wanted_.lower_bound(prefix); at != wanted_.end() && at->first.starts_with(prefix); ++at) {
    parts.push_back(at->second);
  }
  return parts;
}

std::vector<Built> Diff::built_in_scope() const {
  std::vector<Built> found;
  for (const std::string& definition : goal_.scope) {
    for (const std::string& key : ledger_.keys_of(definition)) found.push_back(*ledger_.find(key));
  }
  std::stable_sort(found.begin(), found.end(), [](const Built& one, const Built& other) {
    return std::pair(other.object.kind, one.object.depth) < std::pair(one.object.kind, other.object.depth);
  });
  return found;
}

std::vector<const Object*> Diff::attached_below(const std::string& table) const {
  std::vector<const Object*> below;
  std::set<std::string> reached = {table};
  // The deepest attachments are listed first.
  for (auto at = goal_.wanted.rbegin(); at != goal_.wanted.rend(); ++at) {
    const Object& part = *at;
    if (part.kind != Kind::Attachment || !reached.contains(part.trait("parent_key"))) continue;
    if (ledger_.find(part.key) != nullptr && reached.insert(part.host_key).second)
      below.push_back(wanted(part.host_key));
  }
  return below;
}

}  // namespace fanlog::ddl
