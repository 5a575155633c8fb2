#pragma once

#include <map>
#include <string>
#include <vector>

namespace fanlog {

// What the topology file says of one table. All but `rename` also holds for the table's partitions.
struct TableRule {
  // This is "name" or "schema.name", or empty to keep the name.
  std::string rename;
  std::string where;
  std::vector<std::string> exclude_columns;
  std::map<std::string, std::string> rename_columns;

  bool operator==(const TableRule&) const = default;
};

// Which tables, rows and columns an origin captures or a sink keeps, and under which names.
struct Rules {
  // These are patterns of "schema.name". An empty `tables` chooses every table.
  std::vector<std::string> tables;
  std::vector<std::string> exclude;
  // The key is "schema.name".
  std::map<std::string, TableRule> table_rules;
  std::map<std::string, std::string> rename_schemas;
  // Whether the target follows owners, grants and policies.
  bool privileges = false;
  // The target passes changes on and keeps no rows. It gets whole old rows where the source logs them.
  bool feed = false;

  bool operator==(const Rules&) const = default;
};

}  // namespace fanlog
