#pragma once

#include <string>
#include <vector>

#include "scheme/rules/lineage.h"

// A column may hold the values of another, as `Column::possible_sources` says. A sink that excludes or masks that other
// column does not get this one either, unless its rules name this one too, and so show that their author knows of it.
namespace fanlog {

// Returns the name in a rule for which the column is withheld, or an empty text if it is not.
std::string hidden_source(const Column& column, const std::vector<Lineage::Match>& matches);

// A sentence with the remedy for each column of a table that the sink does not get for that reason.
std::vector<std::string> withheld_columns(const Lineage& lineage, const Rules& sink);

}  // namespace fanlog
