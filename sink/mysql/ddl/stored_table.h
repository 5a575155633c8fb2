#pragma once

#include <string>
#include <vector>

#include "sink/mysql/ddl/table_spec.h"
#include "sink/mysql/session.h"

namespace fanlog::mysql_sink {

// A table as the server has it, with all that users have done to it.
struct StoredTable {
  struct Column {
    std::string name;
    // As the server prints it, without a collation.
    std::string type;
    bool is_generated = false;
  };

  struct Index {
    std::string name;
    bool is_unique = false;
    // MariaDB enforces a unique index of long values by a hash, in which it cannot look rows up.
    bool is_hash = false;
    // An expression's name is empty.
    std::vector<std::string> columns;
    std::vector<uint32_t> prefixes;
  };

  std::vector<Column> columns;
  std::vector<Index> indexes;

  // These return null if there is none.
  const Column* column(std::string_view name) const;
  const Index* index(std::string_view name) const;
  // The columns that are not in `own`, and not generated.
  std::vector<std::string> added_columns(const TableSpec& own) const;
};

// These throw a Mismatch if there is no such table.
StoredTable read_stored_table(Session& session, const std::string& name);
// Returns a text that changes whenever the table's columns, indexes or engine do. It costs less than reading those.
std::string fingerprint_of(Session& session, const std::string& name);
// Returns the value that the table's AUTO_INCREMENT gives next.
uint64_t next_auto_increment(Session& session, const std::string& name);
bool has_rows(Session& session, const std::string& name);

// Throws an Error if the table has a trigger, which no session can keep from firing, or if it is not InnoDB's, so that
// its rows would not commit with the position.
void require_writable(Session& session, const std::string& name);

// Throws an Error if a user has given a column a type into which the server rounds or cuts values without a warning.
void require_exact_types(const std::string& name, const StoredTable& stored, const TableSpec& own);

}  // namespace fanlog::mysql_sink
