#pragma once

#include <string>
#include <vector>

#include "scheme/rules/lineage.h"

// A column may hold the values of another, as `Column::possible_sources` says. A sink that excludes or masks that other
// column does not get this one either, unless its rules name this one too, and so show that their author knows of it.
namespace fanlog {

// Returns the name in a rule for which the column is withheld, or an empty text if it is not.
std::string hidden_source(const Column& column, const std::vector<Lineage::Match>& matches);

// Whether some column of the table may hold the values of one called `name`. A rule that hides that name is then still
// at work, even if no column has it.
bool may_hold_values_of(const Table& table, const std::string& name);

// A sentence with the remedy for each column of a table that the sink does not get for that reason.
std::vector<std::string> withheld_columns(const Lineage& lineage, const Rules& sink);

}  // namespace fanlog
