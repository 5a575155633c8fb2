#pragma once

#include <map>
#include <string>
#include <vector>

#include "sink/postgres/ddl/object.h"
#include "sink/postgres/ddl/plan/feasibility.h"
#include "sink/postgres/ddl/plan/target_names.h"

namespace fanlog::ddl {

// Works out which objects a definition is on the target, under the sink's rules. It does no I/O, and is good for one
// shape.
class Planner {
 public:
  Planner(const SourceObjects& source_objects, const Views& views,
          const std::map<std::string, std::string>& rename_schemas, bool privileges)
      : source_objects_(source_objects), names_(source_objects, views, rename_schemas), privileges_(privileges) {}
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // What cannot hold on this target is left out.
  std::vector<Object> plan(const std::string& key);

 private:
  const SourceObjects& source_objects_;
  TargetNames names_;
  Feasibility feasibility_{source_objects_, names_};
  bool privileges_;
};

}  // namespace fanlog::ddl
