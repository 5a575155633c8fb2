#include "sink/postgres/ddl/definitions/table_dependencies.h"

#include <algorithm>

namespace fanlog::ddl {
namespace {

const std::multiset<std::string>& linked(const Needed::Links& links, const std::string& key) {
  static const std::multiset<std::string> none;
  const auto found = links.find(key);
  return found == links.end() ? none : found->second;
}

void unlink(Needed::Links& links, const std::string& from, const std::string& to) {
  std::multiset<std::string>& targets = links.at(from);
  targets.extract(to);
  if (targets.empty()) links.erase(from);
}

bool can_be_needed(const SourceObjects& source_objects, const std::string& key) {
  const SourceObject* object = source_objects.find(key);
  return object != nullptr && !object->definition->table;
}

}  // namespace

// Adds to `ends` the keys that the definition's links led to before, and those that they lead to now.
void Needed::relink(const SourceObjects& source_objects, const std::string& key, Keys& ends) {
  if (const auto former = stated_.extract(key)) {
    for (const auto& [from, to] : former.mapped()) {
      unlink(forward_, from, to);
      unlink(backward_, to, from);
      ends.insert(to);
    }
  }
  const SourceObject* object = source_objects.find(key);
  if (object == nullptr) return;
  std::vector<Link>& links = stated_[key];
  for (const std::string& need : object->needs) links.emplace_back(key, need);
  if (const std::string owner = text(*object->json, "table"); key.starts_with("pg_class:") && !owner.empty()) {
    links.emplace_back(owner, key);
  }
  for (const auto& [from, to] : links) {
    forward_[from].insert(to);
    backward_[to].insert(from);
    ends.insert(to);
  }
}

Keys Needed::reach(const SourceObjects& source_objects, Keys keys) const {
  std::vector<std::string> pending(keys.begin(), keys.end());
  while (!pending.empty()) {
    const auto& next = linked(forward_, pending.back());
    pending.pop_back();
    for (const std::string& key : next) {
      if (can_be_needed(source_objects, key) && keys.insert(key).second) pending.push_back(key);
    }
  }
  return keys;
}

// Counting references would keep definitions that only need each other. So all that a change leads to counts as
// stale, and is needed again if something that is not stale leads to it.
Keys Needed::update(const SourceObjects& source_objects, const Keys& changed,
                    const std::function<bool(const std::string&)>& is_kept) {
  Keys ends = changed;
  for (const std::string& key : changed) relink(source_objects, key, ends);
  const Keys stale = reach(source_objects, std::move(ends));
  const auto vouches = [&](const std::string& key) { return is_kept(key) || (contains(key) && !stale.contains(key)); };
  Keys roots;
  for (const std::string& key : stale) {
    const auto& needers = linked(backward_, key);
    if (is_kept(key) || (can_be_needed(source_objects, key) && std::any_of(needers.begin(), needers.end(), vouches))) {
      roots.insert(key);
    }
  }
  const Keys confirmed = reach(source_objects, std::move(roots));
  Keys turned;
  for (const std::string& key : stale) {
    if (confirmed.contains(key) ? needed_.insert(key).second : needed_.erase(key) != 0) turned.insert(key);
  }
  return turned;
}

}  // namespace fanlog::ddl
