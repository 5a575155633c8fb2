#pragma once

#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"
#include "sink/postgres/ddl/plan/feasibility.h"
#include "sink/postgres/ddl/plan/target_names.h"

namespace fanlog::ddl {

// The plan of one definition while it is being made. Each `plan_` function appends to `objects` what the target can
// have of its subject, and leaves out the rest.
struct Draft {
  const SourceObjects& source;
  const TargetNames& names;
  Feasibility& feasibility;
  bool with_privileges = false;
  // These are applied to the definition's SQL.
  NameChanges changes;
  std::vector<Object> objects;
};

// Begins a part of `host`, with the name and the needs that `json` gives.
Object part_of(const Object& host, Kind kind, const std::string& suffix, const Json& json);

// Begins the field of a column, an attribute or a label.
Field plan_field(const Draft& draft, const Json& column);

}  // namespace fanlog::ddl
