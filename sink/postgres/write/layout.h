#pragma once

#include <string>
#include <vector>

#include "sink/postgres/session.h"

namespace fanlog::pg {

// A table of the target, and where rows' cells go in it.
struct Destination {
  // Qualified and quoted.
  std::string table;
  // The column of each cell.
  std::vector<std::string> columns;
  // As in TableView.
  std::vector<size_t> key;
  // The source's type of each cell. Empty for a table of the sink's own.
  std::vector<std::string> source_types;
};

// What the target's own catalog says of a Destination. Names and operators are ready to go into SQL.
struct Layout {
  struct Field {
    std::string name;
    // Without domains and lengths. A cast to those would cut a value short, whereas storing it raises an error.
    std::string type;
    int64_t type_oid = 0;
    // With its length, to compare a value as it would be stored.
    std::string stored_type;
    // False if it is an array itself, and so travels in an array of text.
    bool has_array_type = true;
    char array_delimiter = ',';
    bool always_identity = false;
    bool integer = false;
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
    // " collate ...", or empty.
    std::string collation;
  };

  std::string table;
  std::vector<Field> cells;
  // The stored columns that have no cell: users added them.
  std::vector<std::string> extras;
  // As in TableView.
  std::vector<size_t> key;
  // The index on the key, in its order. Empty if there is none: keys are then matched by their text.
  std::vector<KeyPart> index;
  // Whether the target refuses a second row of a key.
  bool key_is_enforced = false;
  // Whether keys that the target holds equal have the same text.
  bool key_is_bytewise = true;
  // Whether another unique or exclusion constraint makes the order of changes matter.
  bool order_matters = false;
  std::string fingerprint;

  bool in_key(size_t cell) const;
  // Every cell's index.
  std::vector<size_t> all() const;
  Planner planner() const { return index.empty() ? Planner::ByScan : Planner::ByIndex; }
};

// Throws an Error if a column is missing, or would round the source's values.
Layout read_layout(Session& session, const Destination& destination);

// Cheap to read, and changes when a user adds or drops a column or an index.
std::string read_fingerprint(Session& session, const std::string& table);

}  // namespace fanlog::pg
