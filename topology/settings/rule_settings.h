#pragma once

#include "scheme/rules/rules.h"
#include "topology/settings/setting.h"

// The keys of the topology file that make up a node's rules. Each function checks one and puts it into `rules`.
namespace fanlog {

void read_tables(const Setting& setting, Rules& rules);
void read_exclude(const Setting& setting, Rules& rules);
void read_writes(const Setting& setting, Rules& rules);
void read_rename_schemas(const Setting& setting, Rules& rules);
// Adds to the table rules that are there, so that a sink's own rule for one table keeps the defaults for the others.
void read_column_form(const Setting& setting, Rules& rules);
void read_table_rules(const Setting& setting, Rules& rules);

}  // namespace fanlog
