#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "sink/mysql/ddl/journal_step.h"
#include "sink/mysql/ddl/stored_table.h"

namespace fanlog::mysql_sink {

// Returns the steps that turn the table `name` from `now` into `wanted`, which must have a column in common. Columns
// are paired by id. The rows that are there get `missing` in new columns, or else NULL. Throws an UnfitValue if a
// column cannot hold that.
//
// A step can tell from the table alone whether it has been done. So names are freed in one step and taken in the next.
std::vector<JournalStep> plan_alteration(TableId id, const std::string& name, TableSpec now, const TableSpec& wanted,
                                         const std::map<ColumnId, std::string>& missing = {});

// Runs what is left to do of an Alter step.
void run_alter(Session& session, const JournalStep& step);

// Runs DDL that declares a table. If the server objects to the declaration, the Error says what to do.
void explain_refusal(const std::string& sink, const std::function<void()>& ddl);
void create_table(Session& session, const std::string& name, const TableSpec& table, const std::string& sink);

bool have_a_column_in_common(const TableSpec& one, const TableSpec& other);

// Describes a table that the sink did not make, by the names in `wanted`. Its types count as unknown.
TableSpec describe_found_table(const StoredTable& found, const TableSpec& wanted);

}  // namespace fanlog::mysql_sink
