#pragma once

#include <set>
#include <string>
#include <vector>

#include "origin/postgres/promotion/inventory.h"

namespace fanlog::pg_source {

// Returns a script for psql that gives `successor` what it lacks of `source`: the `users` with the roles that they are
// members of, the owners and grants of the objects that both have, and the `extras`. It takes nothing away but what the
// source has revoked from PUBLIC. It is empty if there is nothing to mend.
std::string mending_script(const Inventory& source, const Inventory& successor, const std::set<std::string>& users,
                           const std::vector<const Inventory::Extra*>& extras);

}  // namespace fanlog::pg_source
