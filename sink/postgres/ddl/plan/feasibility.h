#pragma once

#include <map>
#include <string>
#include <vector>

#include "sink/postgres/ddl/plan/target_names.h"

namespace fanlog::ddl {

// Tells which of the source's objects can exist on a target whose rules leave out or rename some tables and columns.
// It remembers its answers, so it is good for one shape.
class Feasibility {
 public:
  Feasibility(const SourceObjects& source_objects, const TargetNames& names)
      : source_objects_(source_objects), names_(names) {}

  // A need is the key of a definition, or "key.number" for a column.
  bool is_possible(const std::string& need);
  bool all_possible(const std::vector<std::string>& needs);
  // Whether the target can evaluate an expression with these needs on its rows. It might fail on a masked value.
  bool can_compute(const std::vector<std::string>& needs);
  // Whether the table keeps all of its parent's kept columns under the same names and masks, and if `exactly`, no
  // others.
  bool fits_parent(const std::string& key, const std::string& parent, bool exactly);
  // Whether the target has all of the table's rows, as a foreign key to it needs.
  bool is_whole(const std::string& key);

 private:
  bool work_out_possible(const std::string& need);

  const SourceObjects& source_objects_;
  const TargetNames& names_;
  std::map<std::string, bool> possible_;
  std::map<std::string, bool> whole_;
};

}  // namespace fanlog::ddl
