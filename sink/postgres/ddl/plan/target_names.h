#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/postgres/ddl/definitions/parsed_catalog.h"
#include "sink/postgres/ddl/plan/rewrite_names.h"

namespace fanlog::ddl {

// The kept tables, by their definitions' keys.
using Views = std::map<std::string, TableViewPtr>;

inline bool is_nulled(const TableView::Kept& kept) { return kept.mask && kept.mask->kind == Mask::Kind::Null; }

// Tells what the source's objects are called on the target, under the sink's rules. Keys are those of definitions.
class TargetNames {
 public:
  TargetNames(const SourceObjects& source_objects, const Views& views,
              const std::map<std::string, std::string>& rename_schemas)
      : source_objects_(source_objects), views_(views), rename_schemas_(rename_schemas) {}

  // These two return null for a table or a column that the sink does not keep.
  const TableView* view_of(const std::string& key) const;
  const TableView::Kept* kept_column(const std::string& key, uint64_t id) const;

  // Whether one of the needs is a column that the sink masks.
  bool needs_masked_column(const std::vector<std::string>& needs) const;

  bool renames_schema(const std::string& schema) const { return rename_schemas_.contains(schema); }
  std::string target_schema(const std::string& schema) const;
  Path target_path(const std::string& key) const;
  std::string quoted_path(const std::string& key) const;
  // Names an index or a sequence of a table. It follows a rule's renaming, as the name must be unique in the schema.
  std::string name_within(const std::string& table, const std::string& name) const;
  // Maps the source's names of a table's renamed columns to the target's.
  std::map<std::string, std::string> column_names(const std::string& key) const;
  // Collects the new paths of the definition and of all that its SQL may name.
  NameChanges paths_in(const std::string& key) const;
  // Whether one of the needs is a relation or a column that has another name on the target.
  bool names_renamed_relation(const std::vector<std::string>& needs) const;
  // Returns the search path under which the body of a function or a view runs on the target.
  std::string search_path(const Json& json) const;

 private:
  const SourceObjects& source_objects_;
  const Views& views_;
  const std::map<std::string, std::string>& rename_schemas_;
};

}  // namespace fanlog::ddl
