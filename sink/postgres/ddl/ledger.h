#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"
#include "support/postgres.h"

namespace fanlog::ddl {

// What one sink has built, kept in the table fanlog.built. It holds names and no ids of the target, so it stays true
// through a dump and restore.
class Ledger {
 public:
  // Creates the table if need be, and reads the sink's entries.
  Ledger(pg::Connection& connection, std::string sink);

  const std::map<std::string, Built>& entries() const { return entries_; }
  const Built* find(const std::string& key) const;
  // The keys of one definition's objects.
  std::vector<std::string> keys_of(const std::string& definition) const;

  void put(Built built);
  void erase(const std::string& key);
  // Writes what `put` and `erase` changed, in the caller's transaction.
  void save();

  struct Claim {
    std::string sink;
    bool created = false;
  };
  // Another sink's hold on an object of the same name.
  std::optional<Claim> other_claim(const Object& object);

  static void teardown(pg::Connection& connection, const std::string& sink);

 private:
  pg::Connection& connection_;
  std::string sink_;
  std::map<std::string, Built> entries_;
  std::set<std::string> unsaved_;
};

}  // namespace fanlog::ddl
