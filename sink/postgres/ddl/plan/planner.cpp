#include "sink/postgres/ddl/plan/planner.h"

#include <utility>

#include "sink/postgres/ddl/plan/parts.h"
#include "sink/postgres/ddl/plan/schema_objects.h"
#include "sink/postgres/ddl/plan/tables.h"

namespace fanlog::ddl {

std::vector<Object> Planner::plan(const std::string& key) {
  if (!feasibility_.is_possible(key)) return {};
  Draft draft{source_objects_, names_, feasibility_, privileges_, names_.paths_in(key)};
  const Json& json = source_objects_.json_of(key);
  if (flag(json, "extension")) {
    plan_extension_table(draft, key, json);
    return std::move(draft.objects);
  }
  // An unlogged sequence is created only if an identity column or another definition uses it.
  if (flag(json, "unlogged") && !flag(json, "identity") && !source_objects_.has_dependents(key)) return {};
  if (text(json, "kind") == "table") {
    plan_table(draft, key, json);
  } else {
    plan_standalone(draft, key, json);
  }
  plan_comments(draft, key, json);
  return std::move(draft.objects);
}

}  // namespace fanlog::ddl
