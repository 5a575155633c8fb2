#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "origin/postgres/catalog/polite_locks.h"
#include "scheme/rules/rules.h"
#include "support/postgres/connection.h"

// An origin's publication, and the replica identities that its tables need. publishing.sql says what it holds and why.
// Tables are named by their oids.
namespace fanlog::pg_source::catalog {

class Publication {
 public:
  struct Step {
    // This is one of the steps that ddl_take_step in publishing_steps.sql knows.
    std::string kind;
    uint64_t id = 0;
    std::optional<PoliteLocks::Mode> lock;
    // Messages call the table or the schema by this name.
    std::string name;

    // Whether the table's rows have been going unsent.
    bool finds_gap() const { return kind == "list" || kind == "refuse"; }
  };

  enum class Outcome : uint8_t { Done, Busy, Refused };

  struct Facts {
    uint64_t id = 0;
    bool is_sent = false;
    // Whether the table belongs to the owner of Fanlog's functions, who must alter it.
    bool is_owned = false;
    bool needs_identity = false;
    // Why PostgreSQL would refuse its updates if it were published, and if it logged whole old rows.
    std::string harm;
    std::string harm_of_full;
  };

  explicit Publication(std::string name) : name_(std::move(name)) {}

  // The statement also drops a publication that was about to take this one's place.
  std::string drop_statement() const;

  bool exists(pg::Connection& source) const;
  // The new publication holds no table yet.
  void create(pg::Connection& source) const;
  // Has the publication include generated columns. After pg_upgrade to 18 it lacks them, and can then refuse the
  // application's updates.
  void publish_generated_columns(pg::Connection& source) const;
  // Records which tables it is to hold, and whether the origin reads events.
  void choose(pg::Connection& source, const Rules& rules, bool with_events) const;

  // Lists the steps after which it holds what is chosen and the tables in `kept`. If `among` is given, other tables may
  // be passed over.
  std::vector<Step> steps(pg::Connection& source, const std::set<uint64_t>& kept,
                          const std::optional<std::set<uint64_t>>& among) const;
  Outcome take(pg::Connection& source, const Step& step);
  // Takes all steps that can be taken now, for a publication that nobody reads yet. Returns what is busy.
  std::vector<std::string> fill(pg::Connection& source);

  // Returns those of the tables that its choice has it list by name.
  std::vector<uint64_t> to_be_listed(pg::Connection& source, const std::set<uint64_t>& tables) const;
  // Leaves out tables that are gone.
  std::vector<Facts> examine(pg::Connection& source, const std::set<uint64_t>& tables) const;

  // Has the source log the table's whole old rows. It returns false if the table was busy, and does nothing where
  // that would do harm.
  bool log_old_rows(pg::Connection& source, uint64_t table);

 private:
  std::string name_;
  PoliteLocks locks_;
};

// Each text names the table, the harm and the remedy. It is empty if there is no obstacle.
std::string obstacle_to_publishing(const Publication::Facts& facts, const std::string& table_name);
std::string obstacle_to_old_rows(const Publication::Facts& facts, const std::string& table_name);

}  // namespace fanlog::pg_source::catalog
