#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/postgres/ddl/object.h"
#include "sink/postgres/ddl/rewrite_names.h"
#include "sink/postgres/ddl/source_objects.h"

namespace fanlog::ddl {

// The kept tables, by their definitions' keys.
using Views = std::map<std::string, TableViewPtr>;

// Works out which objects a definition is on the target, under the sink's rules. It does no I/O, and is good for one
// shape.
class Planner {
 public:
  Planner(const SourceObjects& source_objects, const Views& views,
          const std::map<std::string, std::string>& rename_schemas, bool privileges)
      : source_objects_(source_objects), views_(views), rename_schemas_(rename_schemas), privileges_(privileges) {}

  // What cannot hold on this target is left out.
  std::vector<Object> plan(const std::string& key);

 private:
  const Json& json_of(const std::string& key) const;
  const TableView* view_of(const std::string& key) const;
  // Null if the table does not keep the column.
  const TableView::Kept* kept_column(const std::string& key, uint64_t id) const;

  bool is_possible(const std::string& need);
  bool work_out_possible(const std::string& need);
  bool all_possible(const std::vector<std::string>& needs);
  bool names_renamed_relation(const std::vector<std::string>& needs) const;

  std::string target_schema(const std::string& schema) const;
  Path target_path(const std::string& key) const;
  std::string quoted_path(const std::string& key) const;
  // The name of an index or a sequence of a table. It follows a rule's renaming, as it must be unique in the schema.
  std::string name_within(const std::string& table, const std::string& name) const;
  std::map<std::string, std::string> column_names(const std::string& key) const;
  NameChanges paths_in(const std::string& key) const;

  void plan_standalone(const std::string& key, const Json& json);
  void plan_function(Object& function, const Json& json) const;
  std::string search_path(const Json& json) const;
  void plan_base_type(Object& type) const;
  void plan_search_object(Object& object, const Json& json) const;
  void plan_materialized_view(const Object& view, const Json& json);
  void plan_sequence(Object sequence, const Json& json);
  void plan_privileges(const Object& object, const Json& json);
  void plan_triggers(const Object& host, const Json& json, bool attached);
  Field plan_field(const Json& column) const;
  static Object part_of(const Object& host, Kind kind, const std::string& suffix, const Json& json);

  // In family_planner.cpp.
  void plan_family(const Object& family, const Json& json);
  void plan_enum_hashing(Object& table, const Json& json);

  // In extras_planner.cpp.
  void plan_rules(const Object& host, const Json& json);
  void plan_statistics(const Object& host, const Json& json);
  void plan_comments(const std::string& key, const Json& json);

  // In table_planner.cpp.
  void plan_table(const std::string& key, const Json& json);
  void plan_extension_table(const std::string& key, const Json& json);
  static void plan_options(Object& relation, const Json& json);
  void plan_columns(Object& table, const Json& json);
  bool plan_attachments(const Object& table, const Json& json);
  bool fits_parent(const std::string& key, const std::string& parent, bool exactly);
  void plan_indexes(const Object& table, const Json& json, bool attached);
  // Whether a partition, at any depth, lacks its part of a partitioned table's index.
  bool is_half_built(const std::string& table, const Json& index) const;
  void plan_constraints(const Object& table, const Json& json, bool attached);
  // Whether the target has all of the table's rows, as a foreign key to it needs.
  bool is_whole(const std::string& key);
  void plan_policies(const Object& table, const Json& json);
  int depth_of(const std::string& key) const;

  const SourceObjects& source_objects_;
  const Views& views_;
  const std::map<std::string, std::string>& rename_schemas_;
  bool privileges_;
  std::map<std::string, bool> possible_;
  std::map<std::string, bool> whole_;
  // Of the definition being planned.
  NameChanges names_;
  std::vector<Object> objects_;
};

}  // namespace fanlog::ddl
