#include "origin/mysql/ddl/alter_table.h"

#include <algorithm>
#include <set>

#include "origin/mysql/ddl/lineage.h"
#include "origin/mysql/ddl/renames.h"
#include "origin/mysql/ddl/row_effects.h"
#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

constexpr uint64_t kMostBytesInVarchar = 0xffff;

// A converted column holds as many characters as before, and may need a larger type for that.
void convert_type(NativeType& type, const std::string& collation, const ServerFacts& server) {
  const std::string charset = charset_of(collation);
  const uint64_t width = server.width_of(charset);
  if (const uint64_t bytes = lob_bytes(type); bytes != 0) {
    type.name = lob_for(std::max(bytes, bytes / server.width_of(type.charset) * width), "text");
  } else if (type.name == "varchar" && type.size.value_or(0) * width > kMostBytesInVarchar) {
    type.name = lob_for(*std::exchange(type.size, std::nullopt) * width, "text");
  }
  type.charset = charset;
  type.collation = collation;
}

class Alteration {
 public:
  Alteration(const NativeTable& before, AlterClauses& clauses, const DdlContext& context)
      : before_(before), table_(before), clauses_(clauses), context_(context) {}

  // Each step is tried whatever became of the others, so that the columns keep their ids even if the rest is in doubt.
  NativeTable run(const std::string& database_collation) {
    attempt([&] { set_options(database_collation); });
    for (const AlterClauses::Name& name : clauses_.dropped_columns) attempt([&] { drop_column(name); });
    for (const AlterClauses::Rename& rename : clauses_.renamed_columns) attempt([&] { rename_column(rename); });
    for (const AlterClauses::ColumnSetting& setting : clauses_.settings) attempt([&] { change_setting(setting); });
    for (const AlterClauses::ColumnDefinition& each : clauses_.definitions) attempt([&] { define_column(each); });
    for (ColumnClause& clause : placements_) attempt([&] { place_column(clause); });
    if (clauses_.conversion) attempt([&] { convert_columns(); });
    attempt([&] { drop_keys(); });
    fit_keys_to_columns();
    attempt([&] { add_keys(table_, std::move(clauses_.keys)); });
    return std::move(table_);
  }

  // These are the columns that a clause has defined, whether they are new or not.
  const std::vector<ColumnClause>& defined() const { return placements_; }

 private:
  template <typename Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      clauses_.doubt = error.what();
    }
  }

  void set_options(const std::string& database_collation) {
    if (!clauses_.options.engine.empty()) table_.engine = clauses_.options.engine;
    table_.is_system_versioned = clauses_.is_system_versioned.value_or(table_.is_system_versioned);
    const auto resolve = [&](CollationClause clause, const std::string& inherited) {
      const bool wants_default = clause.charset == "default";
      if (wants_default) clause.charset.clear();
      return clause.resolve(wants_default ? database_collation : inherited, context_);
    };
    if (clauses_.conversion) table_.collation = converted_to_ = resolve(*clauses_.conversion, table_.collation);
    table_.collation = resolve(clauses_.options.collation, table_.collation);
  }

  // Returns the column that had the name before the statement, or null if the clause is to be passed over.
  NativeColumn* old_column(const AlterClauses::Name& name) {
    const NativeColumn* old = find_named(before_.columns, name.name);
    const auto found = std::ranges::find(table_.columns, old != nullptr ? old->id : ColumnId(), &NativeColumn::id);
    if (found != table_.columns.end()) return &*found;
    // Only the server knows which letters outside ASCII differ in case alone.
    if (name.is_optional && old == nullptr && is_ascii(name.name)) return nullptr;
    throw Error("it has no column {}", name.name);
  }

  void drop_column(const AlterClauses::Name& name) {
    if (const NativeColumn* column = old_column(name)) {
      table_.columns.erase(table_.columns.begin() + (column - table_.columns.data()));
    }
  }

  void rename_column(const AlterClauses::Rename& rename) {
    NativeColumn* column = old_column(rename.from);
    if (column == nullptr) return;
    column->name = rename.to;
    inherit_names(*column, *before_.column(column->id));
  }

  void change_setting(const AlterClauses::ColumnSetting& setting) {
    NativeColumn* column = old_column(setting.column);
    if (column == nullptr) return;
    Cursor at = setting.action;
    if (at.accept("set default")) {
      ColumnClause clause{*column};
      parse_default(at, clause, context_);
      *column = std::move(clause.column);
    } else if (at.accept("drop default")) {
      if (column->default_kind != DefaultKind::AutoIncrement) column->default_kind = DefaultKind::None;
      column->default_value = column->default_expression = "";
    } else {
      column->is_invisible = !at.accept("set visible");
      if (column->is_invisible) at.expect("set invisible");
    }
    at.expect_end();
  }

  void define_column(const AlterClauses::ColumnDefinition& definition) {
    const bool is_new = definition.replaces.name.empty() || withdraw_addition(definition);
    NativeColumn* replaced = is_new ? nullptr : old_column(definition.replaces);
    if (!is_new && replaced == nullptr) return;
    KeyClauses unwanted;
    const std::string name = Cursor(definition.definition).name();
    const bool may_exist = is_new && definition.replaces.is_optional;
    const bool exists = may_exist && (find_named(before_.columns, name) != nullptr || is_defined(name));
    if (may_exist && !is_ascii(name)) clauses_.doubt = "a column may exist in another case";
    ColumnClause clause =
        parse_column(definition.definition, table_.collation, context_, exists ? unwanted : clauses_.keys);
    if (exists && unwanted.indexes.empty() && unwanted.foreign_keys.empty()) return;
    if (exists) throw Error("column {} exists, and its keys may not", name);
    if (!clause.doubt.empty()) clauses_.doubt = clause.doubt;
    clause.column.id = is_new ? table_.next_column_id++ : replaced->id;
    if (!is_new) {
      inherit_names(clause.column, *before_.column(replaced->id));
      *replaced = clause.column;
    }
    placements_.push_back(std::move(clause));
  }

  // If MariaDB finds no old column left for a MODIFY, it takes that clause in place of an earlier ADD of the same name.
  bool withdraw_addition(const AlterClauses::ColumnDefinition& definition) {
    if (!context_.server.is_mariadb || definition.replaces.is_optional) return false;
    const NativeColumn* old = find_named(before_.columns, definition.replaces.name);
    const auto redefines_old = [&](const ColumnClause& each) { return each.column.id == old->id; };
    if (old != nullptr && table_.column(old->id) != nullptr && std::ranges::none_of(placements_, redefines_old)) {
      return false;
    }
    const std::string name = Cursor(definition.definition).name();
    const auto adds_it = [&](const ColumnClause& each) {
      return before_.column(each.column.id) == nullptr && is_same_name(each.column.name, name);
    };
    return std::erase_if(placements_, adds_it) > 0;
  }

  bool is_defined(const std::string& name) const {
    return std::ranges::any_of(placements_,
                               [&](const ColumnClause& each) { return is_same_name(each.column.name, name); });
  }

  // AFTER means a column by its new name, among those that have been placed so far.
  void place_column(const ColumnClause& clause) {
    std::vector<NativeColumn>& columns = table_.columns;
    if (before_.column(clause.column.id) != nullptr && !clause.moves()) return;
    std::erase_if(columns, [&](const NativeColumn& column) { return column.id == clause.column.id; });
    const NativeColumn* anchor = clause.after.empty() ? nullptr : find_named(columns, clause.after);
    const auto place = anchor != nullptr ? columns.begin() + (anchor - columns.data()) + 1 : columns.end();
    columns.insert(clause.is_first ? columns.begin() : place, clause.column);
    if (anchor == nullptr && !clause.after.empty()) throw Error("it has no column {}", clause.after);
  }

  void convert_columns() {
    if (converted_to_.empty() || converted_to_ == "binary") throw Error("its columns are converted to bytes");
    for (NativeColumn& column : table_.columns) {
      if (!column.type.charset.empty()) convert_type(column.type, converted_to_, context_.server);
    }
    if (std::ranges::any_of(placements_, [](const ColumnClause& each) { return !each.column.type.charset.empty(); })) {
      throw Error("one statement defines and converts a column");
    }
  }

  void drop_keys() {
    std::set<std::string> dropped;
    for (const AlterClauses::Name& name : clauses_.dropped_indexes) {
      // The server chose some indexes' names. A wrong one matters only if the index may be what identifies a row.
      if (const NativeIndex* index = find_named(before_.indexes, name.name)) {
        dropped.insert(index->name);
      } else if (!name.is_optional && before_.primary_key() == nullptr) {
        clauses_.doubt = fmt::format("it has no index {}", name.name);
      }
    }
    for (const std::string& name : clauses_.dropped_unique_keys) {
      const NativeIndex* index = find_named(before_.indexes, name);
      const bool is_unique =
          index != nullptr && (index->kind == NativeIndex::Kind::Unique || index == before_.primary_key());
      if (is_unique && find_named(before_.foreign_keys, name) == nullptr) dropped.insert(index->name);
    }
    std::erase_if(table_.indexes, [&](const NativeIndex& index) { return dropped.contains(index.name); });
    for (NativeIndex& index : table_.indexes) {
      const auto rename = std::ranges::find_if(clauses_.renamed_indexes, [&](const AlterClauses::Rename& each) {
        return is_same_name(each.from.name, index.name);
      });
      if (rename == clauses_.renamed_indexes.end()) continue;
      index.name = rename->to;
      index.is_implicit = false;
    }
    for (const AlterClauses::Name& name : clauses_.dropped_foreign_keys) {
      const auto is_it = [&](const NativeForeignKey& key) { return is_same_name(key.name, name.name); };
      if (std::erase_if(table_.foreign_keys, is_it) == 0 && !name.is_optional) {
        throw Error("it has no foreign key {}", name.name);
      }
    }
  }

  // The server gives an index the first column that had the name or is new under it, even if the old one is still
  // there.
  const NativeColumn* indexed_in_place_of(const NativeColumn& old) const {
    const auto found = std::ranges::find_if(table_.columns, [&](const NativeColumn& column) {
      return column.id == old.id || (before_.column(column.id) == nullptr && is_same_name(column.name, old.name));
    });
    return found == table_.columns.end() ? nullptr : &*found;
  }

  // An index goes on without a column that has no successor.
  void fit_keys_to_columns() {
    for (NativeIndex& index : table_.indexes) {
      std::vector<NativeIndex::Part> parts;
      for (NativeIndex::Part part : index.parts) {
        const NativeColumn* old = before_.column(part.column);
        const NativeColumn* column = old != nullptr ? indexed_in_place_of(*old) : nullptr;
        if (old != nullptr && column == nullptr) continue;
        if (column != nullptr) part.column = column->id;
        if (column != nullptr && lob_bytes(column->type) == 0 && !is_geometry(column->type) &&
            (part.prefix >= column->type.size || !(is_text(column->type) || is_binary(column->type)))) {
          part.prefix = 0;
        }
        parts.push_back(part);
      }
      index.parts = std::move(parts);
    }
    std::erase_if(table_.indexes, [](const NativeIndex& index) { return index.parts.empty(); });
    const auto is_gone = [&](ColumnId id) { return table_.column(id) == nullptr; };
    const auto lacks_column = [&](const NativeForeignKey& key) { return std::ranges::any_of(key.columns, is_gone); };
    if (std::erase_if(table_.foreign_keys, lacks_column) > 0) clauses_.doubt = "a foreign key has lost a column";
    const NativeIndex* primary = table_.primary_key();
    for (NativeColumn& column : table_.columns) {
      column.not_null = column.not_null || (primary != nullptr && std::ranges::count(primary->parts, column.id,
                                                                                     &NativeIndex::Part::column) > 0);
    }
  }

  const NativeTable& before_;
  NativeTable table_;
  AlterClauses& clauses_;
  const DdlContext& context_;
  std::string converted_to_;
  std::vector<ColumnClause> placements_;
};

void follow_renamed_columns(const NativeTable& before, const NativeTable& after, SchemaEdit& edit) {
  const auto keeps_name = [&](const NativeColumn& old) {
    const NativeColumn* column = after.column(old.id);
    return column == nullptr || column->name == old.name;
  };
  if (std::ranges::all_of(before.columns, keeps_name)) return;
  for (const NativeTablePtr& child : edit.children_of(before.name)) {
    NativeTable changed = *child;
    for (NativeForeignKey& key : changed.foreign_keys) {
      if (edit.scope().key(key.parent) != edit.scope().key(before.name)) continue;
      // A key that the same statement added has the new names already.
      if (child->id == before.id && find_named(before.foreign_keys, key.name) == nullptr) continue;
      for (std::string& name : key.parent_columns) {
        const NativeColumn* old = find_named(before.columns, name);
        if (old == nullptr || keeps_name(*old)) continue;
        name = after.column(old->id)->name;
        key.has_renamed_parent_column = true;
      }
    }
    edit.put(std::move(changed));
  }
}

// The partner gets rows that the table's rules were written for.
void follow_partner(const TableName& name, const AlterClauses& clauses, SchemaEdit& edit) {
  const TableName partner = edit.scope().stored(*clauses.partner);
  if (clauses.absorbs_partner) return edit.drop(partner);
  const NativeTablePtr source = edit.find(name);
  const NativeTablePtr known = edit.find(partner);
  if (source && edit.scope().covers(partner)) {
    NativeTable table = known ? *known : *source;
    if (!known)
      table = {.id = edit.new_id(partner),
               .name = partner,
               .columns = table.columns,
               .engine = table.engine,
               .collation = table.collation,
               .next_column_id = table.next_column_id};
    add_name(table.possible_names, name);
    add_names(table.possible_names, source->former_names);
    for (NativeColumn& column : table.columns) {
      const NativeColumn* namesake = find_named(source->columns, column.name);
      if (namesake != nullptr) add_names(column.possible_sources, namesake->former_names);
    }
    edit.put(std::move(table));
  }
  edit.doubt(partner, "it has taken the rows of a partition");
}

}  // namespace

void alter_table(const TableName& name, AlterClauses clauses, const DdlContext& context, SchemaEdit& edit) {
  if (const NativeTablePtr before = edit.find(name)) {
    Alteration alteration(*before, clauses, context);
    NativeTable after = alteration.run(edit.schema().databases.get(before->name.schema));
    if (after.columns.empty()) throw Error("the table would have no column");
    if (clauses.rewrite.empty()) {
      clauses.rewrite = unlogged_change(*before, after, alteration.defined(), clauses.may_copy, context);
    }
    for (const ColumnClause& clause : alteration.defined()) {
      if (before->column(clause.column.id) != nullptr || !clause.fill) continue;
      edit.notes().missing_values[{before->id, clause.column.id}] = *clause.fill;
    }
    edit.put(after);
    follow_renamed_columns(*before, after, edit);
    if (!clauses.rewrite.empty()) edit.rewrite(name, clauses.rewrite);
    if (!clauses.doubt.empty()) edit.doubt(name, clauses.doubt);
  } else {
    edit.doubt(name, "");
  }
  if (clauses.partner) follow_partner(name, clauses, edit);
  if (clauses.new_name) Renames(edit).rename(name, edit.scope().stored(*clauses.new_name));
}

}  // namespace fanlog::mysql_source
