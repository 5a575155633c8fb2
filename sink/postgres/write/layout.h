#pragma once

#include <string>
#include <vector>

#include "sink/postgres/session.h"

namespace fanlog::pg {

// A table of the target, and where rows' cells go in it.
struct Destination {
  // The name is qualified and quoted.
  std::string table;
  // The column of each cell.
  std::vector<std::string> columns;
  // The places of the key's cells in a row.
  std::vector<size_t> key;
  // The source's type of each cell. This is empty for a table of the sink's own.
  std::vector<std::string> source_types;
};

// What the target's own catalog says of a Destination. Names and operators are ready to go into SQL.
struct Layout {
  struct Field {
    std::string name;
    // The base type, with no length. A cast to a domain or a length would cut a value short, whereas storing it raises
    // an error.
    std::string type;
    int64_t type_oid = 0;
    // The type with its length, which serves to compare a value as it would be stored.
    std::string stored_type;
    // This is false if the type is an array itself, which then travels in an array of text.
    bool has_array_type = true;
    char array_delimiter = ',';
    bool always_identity = false;
    bool integer = false;
    // Whether a cast from varchar to the type has a function of its own, which may differ from its input function.
    bool has_cast_function = false;
    // An `=` that narrows a search for whole rows, if one is known.
    std::string filter;
    bool leads_an_index = false;
  };

  struct KeyPart {
    size_t cell = 0;
    std::string equal;
    // Both are empty if the index has no order.
    std::string at_most;
    std::string at_least;
    // This is " collate ..." or empty.
    std::string collation;
  };

  std::string table;
  std::vector<Field> cells;
  // The stored columns that have no cell: users added them.
  std::vector<std::string> extras;
  // The places of the key's cells in a row.
  std::vector<size_t> key;
  // The index on the key, in its order. Without one, keys are matched by their text.
  std::vector<KeyPart> index;
  int64_t index_oid = 0;
  // Whether the target refuses a second row of a key.
  bool key_is_enforced = false;
  // Whether keys that the target holds equal have the same text.
  bool key_is_bytewise = true;
  // Whether another unique or exclusion constraint makes the order of changes matter.
  bool order_matters = false;
  std::string fingerprint;

  bool in_key(size_t cell) const;
  // Returns every cell's index.
  std::vector<size_t> all() const;
  Planner planner() const { return index.empty() ? Planner::ByScan : Planner::ByIndex; }
};

// Throws an Error if a column is missing, or would round the source's values.
Layout read_layout(Session& session, const Destination& destination);

// A fingerprint is cheap to read, and changes when a user adds or drops a column or an index.
std::string read_fingerprint(Session& session, const std::string& table);
// The expression that it evaluates, of the table $1.
constexpr const char* kFingerprint = R"(
    array(select (attname, atttypid, atttypmod) from pg_attribute where attrelid = $1::regclass and attnum > 0)::text ||
    array(select (indexrelid, indisvalid) from pg_index where indrelid = $1::regclass)::text)";

}  // namespace fanlog::pg
