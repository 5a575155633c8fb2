#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/ledger.h"

namespace fanlog::ddl {

// What the target is to have of some definitions. Tables are named by their keys.
struct Goal {
  // The definitions in question. Their objects that are not in `wanted` go.
  std::set<std::string> scope;
  std::vector<Object> wanted;
  // Tables that the source still has, but the rules do not choose.
  std::set<std::string> unchosen;
  std::set<std::string> loading;
  // `loading` with its ancestors on the source.
  std::set<std::string> incomplete;
  // Tables to look for, in case a user has dropped them. Of the stale ones, the columns and parts too.
  std::set<std::string> verified;
  std::set<std::string> stale;
  bool may_overwrite = false;

  bool adopts() const { return may_overwrite && loading.empty(); }
};

struct Outcome {
  // Tables that need a load and are not loading.
  std::set<std::string> needs_load;
  // Definitions with an object that cannot be created or attached until the load of another table ends.
  std::set<std::string> waiting;
};

// Takes the target from what the ledger says to a goal, in three steps, so that names can be swapped and reused:
// drop what is not wanted, rename what stays, and create or alter the rest in the order of its needs.
//
// A statement on a table reaches its partitions and inheritors too. So parents come first, and each step looks at
// what the target has by then instead of predicting it.
class Migration {
 public:
  Migration(pg::Connection& connection, Ledger& ledger, std::string sink, Goal goal);

  Outcome run();
  // Creates the one object, whether or not its table is loading.
  void build_now(const Object& object);

 private:
  const Object* wanted(const std::string& key) const;
  std::vector<Built> built_in_scope() const;
  // Rethrows the target's refusals with the object and the way on.
  void about(const Object& object, const std::function<void()>& work);

  // In migration.cpp.
  void forget_lost_tables();
  void match_rebuilt_parts();
  void find_changes();
  void mark_stale(const std::string& table);
  bool must_wait(const Object& object) const;
  bool is_stale(const Object& object) const;
  void ensure(const std::string& key);
  void build(const Object& object);

  // In warnings.cpp.
  // Rows arrive without most objects. This runs `sql` for such a one. If the target refuses for good, it returns false,
  // and there is a warning that the object `fate`, such as "is left out".
  bool attempt(const Object& object, const std::string& sql, std::string_view fate = "is left out");
  void warn_of_refusal(const Object& object, std::string_view fate, const pg::SqlError& refusal);
  void warn(const Object& object, const std::string& text, bool caused_by_rows = false);
  // Whether the target's rows stood in the way of this very object before. Its warning stays then.
  bool failed_before(const Object& object);
  // Takes back the object's warning, unless `work` gives it one.
  void retry(const Object& object, const std::function<void()>& work);
  void forget_needless_warnings();
  // Why the target lacks one of the object's needs. Empty if it has them all.
  std::string missing_need(const Object& object) const;

  // In removal.cpp.
  void drop_unwanted();
  bool stays_behind(const Object& object) const;
  bool must_be_remade(const Object& former, const Object& object) const;
  void drop_part(const Object& listed);
  void drop_tables(const std::vector<Built>& tables);
  void drop_standalones(bool last_chance);
  void run_clearing(const std::string& sql, const std::string& table);
  void clear_dependents(const std::string& need, bool indexes_too);
  std::vector<std::string> dependents_of(const std::string& definition);

  // In renaming.cpp.
  void rename_all();
  void drop_and_rename_fields();
  void drop_fields(const Object& former, const Object& object);
  void make_way();
  bool may_rename_schema(const Built& built, const Object& schema);
  // An empty schema leaves the object in its own.
  void move(Kind kind, Oid oid, const std::string& schema, const std::string& name);
  void note_new_names();

  // In standalones.cpp.
  void build_standalone(const Object& object);
  void alter_standalone(const Object& former, const Object& object);
  bool create_standalone(const Object& object);
  void add_labels(const Object& type);
  void alter_attributes(const Object& former, const Object& type);
  void alter_domain(const Object& former, const Object& domain);
  void alter_sequence(const Object& sequence);

  // In extensions.cpp.
  void alter_routines(const Object& routines);
  void build_extension_table(const Object& table);
  std::string obstacle_to_writing(const Object& table);
  void note_configuration_load(const std::string& table);
  // True if the object is new and has to wait for an extension's configuration, or for another such object.
  bool postpone(const Object& object);

  // In refreshes.cpp.
  void refresh_all();
  void refresh(const Object& rows);

  // In comments.cpp.
  // The statement that gives the comment's object `literal` as its comment. Empty if the target lacks the object.
  std::string comment_statement(const Object& comment, const std::string& literal);

  // In tables.cpp.
  void build_table(const Object& table);
  Built create_table(const Object& table);
  Built take_over(const Object& table);
  void set_options(const Object& former, const Object& table);
  std::vector<const Object*> attached_below(const std::string& table) const;

  // In columns.cpp.
  std::string column_text(const Field& field) const;
  void alter_columns(const Object& former, const Object& table);
  void add_column(const Object& table, const Field& field);
  void take_over_column(const Object& table, const Field& field, const ActualColumn& actual);
  void change_type(const Object& table, const Field& field);
  bool change_generation(const Object& table, const Field& field, const ActualColumn& actual);
  void mark_tree_stale(const Object& table);
  void run_or_empty(const Object& table, const std::string& sql);
  bool has_laxer_inheritor(const Object& table, const Field& field) const;
  void set_nullability(const Object& table);

  // In parts.cpp.
  void build_part(const Object& part);
  bool create_part(const Object& part);
  void alter_part(const Object& former, const Object& part, Oid oid);
  Oid find_equivalent(const Object& part);
  bool is_spoken_for(const std::string& table, const std::string& name) const;
  bool attach(const Object& attachment);
  bool add_index(const Object& index, const std::string& sql);
  bool attach_partition(const Object& attachment);
  bool add_constraint(const Object& constraint);
  void validate(const Object& constraint);
  void warn_of_old_rows(const Object& constraint, const pg::SqlError& refusal);
  void grant(const Object& privileges);

  // In derived_keys.cpp.
  // If a derived foreign key or a NOT NULL constraint has the name, it gets another.
  void free_constraint_name(const std::string& table, const std::string& name);
  void name_derived_keys(const Object& table);

  Database target_;
  Ledger& ledger_;
  std::string sink_;
  Goal goal_;
  std::map<std::string, const Object*> wanted_;
  // The wanted objects that were built otherwise, as they were.
  std::map<std::string, Object> former_;
  // Loading tables and those that they are attached below: their rows may break anything.
  std::set<std::string> stale_;
  Outcome outcome_;
  // Tables that may have lost parts with a column.
  std::set<std::string> altered_;
  // Objects that were made or replaced, and so may lack their privileges and comments.
  std::set<std::string> regranted_;
  // The names of schemas that were to go, and serve a new schema instead.
  std::set<std::string> successors_;
  std::set<std::string> visited_;
  // The objects that have got a warning in this migration.
  std::set<std::string> warned_;
  // The extensions with a configuration table that is loading.
  std::set<std::string> configuring_;
  // New objects that are only created after a load, as is all that needs them.
  std::set<std::string> postponed_;
  // The keys of the materialized views, each after those that it reads.
  std::vector<std::string> materialized_;
  // Standalone objects that go as soon as nothing needs them.
  std::vector<std::pair<Built, Oid>> doomed_;
  std::optional<std::map<std::string, std::vector<std::string>>> dependents_;
  // Something was dropped to make way, and is to be made again.
  bool cleared_ = false;
};

}  // namespace fanlog::ddl
