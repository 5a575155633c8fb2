#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"
#include "support/postgres/connection.h"

namespace fanlog::ddl {

using Oid = int64_t;

// A column or an attribute as the target has it.
struct ActualColumn {
  int64_t number = 0;
  std::string name;
  std::string type;
  bool not_null = false;
  bool inherited = false;
  bool generated = false;
  bool identity = false;
  bool has_default = false;
  std::optional<std::string> missing;
};

struct ActualName {
  std::string schema;
  std::string name;
  // This follows the kind's word after ALTER or DROP.
  std::string identity;
};

// Reads and changes the target's own catalog, inside a transaction.
class Database {
 public:
  explicit Database(pg::Connection& connection) : connection_(connection) {}

  int version() const { return connection_.server_version() / 10000; }
  pg::Result query(const std::string& sql, const pg::Parameters& parameters = {});
  bool holds(const std::string& condition, const pg::Parameters& parameters = {});

  template <typename... Args>
  void run(fmt::format_string<Args...> format, Args&&... args) {
    connection_.execute(fmt::format(format, std::forward<Args>(args)...));
  }

  // Runs the statements under a savepoint. If the target refuses, nothing has happened, and the result says why.
  // A failure to get a lock is no refusal, and is thrown.
  template <typename... Args>
  std::optional<pg::SqlError> refusal_of(fmt::format_string<Args...> format, Args&&... args) {
    return attempt(fmt::format(format, std::forward<Args>(args)...));
  }

  // DDL that changes no catalog row can leave cache invalidations queued until the next statement that writes, and
  // PostgreSQL refuses DDL under a savepoint meanwhile. This is such a statement.
  void settle();

  // Finds an object by its names, and returns 0 if it is not there.
  Oid locate(const Object& object);
  // Returns nothing if the object is gone.
  std::optional<ActualName> name_of(Kind kind, Oid oid);
  // Whether the check constraint is inherited. If so, it can only be renamed or dropped through the parent's.
  bool is_inherited_check(Oid constraint);
  // The relation may be a table, a view or a composite type.
  std::vector<ActualColumn> columns(const std::string& relation);
  std::vector<std::string> labels(const std::string& type);

  void ensure_schema(const std::string& name);
  // Whether `ensure_schema` had to create it.
  bool made_schema(const std::string& name) const { return made_schemas_.contains(name); }
  void ensure_role(const std::string& name);
  // Call it when a schema goes or gets another name.
  void forget_schemas() { schemas_.clear(); }

 private:
  std::optional<pg::SqlError> attempt(const std::string& sql);
  Oid find(const std::string& sql, const pg::Parameters& parameters);

  pg::Connection& connection_;
  std::set<std::string> schemas_;
  std::set<std::string> made_schemas_;
  std::set<std::string> roles_;
};

// Whether the same work may succeed later, as after a deadlock, a cancelled statement, a full disk or a server that
// turned read-only.
bool may_pass(const pg::SqlError& refusal);

// Whether the statement only failed to get a lock, which says nothing of whether the target would take it.
bool is_lock_failure(const pg::SqlError& refusal);

const ActualColumn* column_named(const std::vector<ActualColumn>& columns, const std::string& name);

// Whether two pieces of SQL differ in no more than the quoting of names.
bool same_spelling(std::string one, std::string other);

// Returns "type" or "type COLLATE collation".
std::string full_type(const Field& field);

}  // namespace fanlog::ddl
