#pragma once

#include <string>
#include <vector>

#include "topology/database_kind.h"

namespace fanlog {

// Takes the [template.NAME] sections out of the file, puts their keys before those of each node that names one, and
// fills that node's {{placeholders}}. Throws a UsageError, also if the nodes would be past a limit with their
// templates and defaults.
void apply_templates(Setting& root, const DatabaseKinds& kinds, std::vector<std::string>& warnings);

}  // namespace fanlog
