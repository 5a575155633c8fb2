#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sink/postgres/ddl/definitions/parsed_catalog.h"

namespace fanlog::ddl {

// The tables that a sink keeps, with their sequences and all that they need but other tables, at any depth.
class Needed {
 public:
  // A table and its sequence may both state the same link.
  using Links = std::map<std::string, std::multiset<std::string>>;

  bool contains(const std::string& key) const { return needed_.contains(key); }

  // `changed` has at least the definitions that came, changed or went since the last call, and the tables for which
  // `is_kept` has another answer. Only what those lead to is looked at. Returns the keys that came to be needed or are
  // no longer.
  Keys update(const SourceObjects& source_objects, const Keys& changed,
              const std::function<bool(const std::string&)>& is_kept);

 private:
  // Whatever needs the first key also needs the second.
  using Link = std::pair<std::string, std::string>;

  void relink(const SourceObjects& source_objects, const std::string& key, Keys& ends);
  // Returns `keys` with all that they lead to, short of other tables.
  Keys reach(const SourceObjects& source_objects, Keys keys) const;

  // These are the links that each definition states, by its key.
  std::map<std::string, std::vector<Link>> stated_;
  Links forward_;
  Links backward_;
  Keys needed_;
};

}  // namespace fanlog::ddl
