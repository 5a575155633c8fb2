#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"
#include "support/postgres/connection.h"

namespace fanlog::ddl {

// Says that the target lacks an object, or has it otherwise than the source.
struct Warning {
  std::string text;
  // This is set if the target's rows were the cause. Another try would read them all again, so it waits until the
  // object no longer has this digest, or its table is loaded.
  std::string digest;

  bool operator==(const Warning&) const = default;
};

// What one sink has built, kept in the table fanlog.built. It holds names and no ids of the target, so it stays true
// through a dump and restore.
class Ledger {
 public:
  // Creates the table if need be, and reads the sink's entries.
  Ledger(pg::Connection& connection, std::string sink);

  const std::map<std::string, Built>& entries() const { return entries_; }
  const Built* find(const std::string& key) const;
  // Lists the keys of one definition's objects.
  std::vector<std::string> keys_of(const std::string& definition) const;

  void put(Built built);
  void erase(const std::string& key);

  // Warnings are kept by the keys of their objects.
  const std::map<std::string, Warning>& warnings() const { return warnings_; }
  const Warning* warning(const std::string& key) const;
  // No value takes the warning back.
  void set_warning(const std::string& key, const std::optional<Warning>& warning);

  // Writes what has changed, in the caller's transaction.
  void save();

  struct Claim {
    std::string sink;
    bool created = false;
  };
  // Finds another sink's hold on an object of the same name.
  std::optional<Claim> other_claim(const Object& object);

  static void teardown(pg::Connection& connection, const std::string& sink);

 private:
  void save_warnings();

  pg::Connection& connection_;
  std::string sink_;
  std::map<std::string, Built> entries_;
  std::set<std::string> unsaved_;
  std::map<std::string, Warning> warnings_;
  bool has_unsaved_warnings_ = false;
};

}  // namespace fanlog::ddl
