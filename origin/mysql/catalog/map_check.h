#pragma once

#include <string>
#include <vector>

#include "origin/mysql/binlog/table_map.h"
#include "origin/mysql/ddl/column_types.h"

namespace fanlog::mysql_source {

// A table map says how the rows that follow it were stored, so it shows any DDL that was misread or never logged.
// Returns how it differs from the definition, or empty. `places` gets the map's index of each of the table's columns.
std::string check_table_map(const TableMap& map, const NativeTable& table, const ServerFacts& server,
                            std::vector<size_t>& places);

}  // namespace fanlog::mysql_source
