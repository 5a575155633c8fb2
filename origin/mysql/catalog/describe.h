#pragma once

#include <string>

#include "origin/mysql/ddl/schema_edit.h"

namespace fanlog::mysql_source {

// The table in the stream's neutral terms, but for its columns' missing values. `edit` has the parents of its keys.
Table describe_table(const NativeTable& table, const SchemaEdit& edit, const ServerFacts& server);

// Why the table's rows cannot be replicated, or empty if they can.
std::string obstacle_of(const NativeTable& table);

// After a column that a foreign key points to is renamed, MySQL's InnoDB may stop enforcing the key, and start again
// whenever it next loads the child's definition. Neither the log nor the catalog shows which is the case.
bool may_be_dormant(const mysql::NativeForeignKey& key, bool is_mariadb);

}  // namespace fanlog::mysql_source
