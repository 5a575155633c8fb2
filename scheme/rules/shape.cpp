#include "scheme/rules/shape.h"

#include <algorithm>
#include <utility>

#include "scheme/rules/bind.h"
#include "scheme/rules/follow.h"
#include "scheme/rules/hidden_source.h"
#include "scheme/rules/lineage.h"
#include "scheme/rules/mask.h"
#include "scheme/rules/writes.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

using Matches = std::vector<Lineage::Match>;

bool claims_rename(const Table& table, const Rules& rules) {
  if (rules.table_rules.empty()) return false;
  const std::vector<std::string> names = names_of(table);
  return std::any_of(names.begin(), names.end(), [&](const std::string& name) {
    const auto rule = rules.table_rules.find(name);
    return rule != rules.table_rules.end() && !rule->second.rename.empty();
  });
}

// The `rename` of each table that has one.
std::map<TableId, std::string> assign_renames(const Shape& shape, const Rules& rules) {
  std::map<std::string, const Table*> holders;
  for (const auto& [name, rule] : rules.table_rules) {
    if (!rule.rename.empty()) holders[name] = nullptr;
  }
  // A `rename` goes to the table that has the rule's name now, or else to the newest table that once had it.
  for (const TableId id : shape.rename_claimants) {
    const Table& table = *shape.catalog.table(id);
    for (const std::string& name : names_of(table)) {
      const auto holder = holders.find(name);
      if (holder == holders.end()) continue;
      if (holder->second == nullptr || holder->second->name.text() != name) holder->second = &table;
    }
  }
  std::map<TableId, std::string> renames;
  for (const auto& [held, table] : holders) {
    if (table == nullptr) continue;
    for (const std::string& name : names_of(*table)) {
      const auto holder = holders.find(name);
      if (holder != holders.end() && holder->second == table) renames[table->id] = rules.table_rules.at(name).rename;
    }
  }
  return renames;
}

TableName target_name(const Table& table, const Rules& rules, const std::map<TableId, std::string>& renames) {
  TableName name = table.name;
  if (const auto schema = rules.rename_schemas.find(name.schema); schema != rules.rename_schemas.end()) {
    name.schema = schema->second;
  }
  const auto rename = renames.find(table.id);
  if (rename == renames.end()) return name;
  const std::string& text = rename->second;
  const size_t dot = text.find('.');
  return dot == std::string::npos ? TableName{name.schema, text} : TableName{text.substr(0, dot), text.substr(dot + 1)};
}

bool is_excluded(const Column& column, const Lineage& lineage, const Matches& matches) {
  for (const Lineage::Match& match : matches) {
    for (const std::string& name : match.rule->exclude_columns) {
      if (lineage.has_had(column, name)) return true;
    }
  }
  return false;
}

void name_columns(TableView& view, const Lineage& lineage, const Matches& matches) {
  for (const Lineage::Match& match : matches) {
    for (const auto& [from, to] : match.rule->rename_columns) {
      const Column* renamed = lineage.first_holder(*match.owner, from);
      for (TableView::Kept& kept : view.columns) {
        if (kept.column == renamed) kept.name = to;
      }
    }
  }
  if (matches.empty()) return;
  std::map<std::string_view, const Column*> holders;
  for (const TableView::Kept& kept : view.columns) {
    const auto [holder, is_new] = holders.emplace(kept.name, kept.column);
    if (is_new) continue;
    throw Error("columns {} and {} would both be called {}; give one another name", holder->second->name,
                kept.column->name, kept.name);
  }
}

void choose_forms(TableView& view, const Lineage& lineage, const Matches& matches) {
  for (const Lineage::Match& match : matches) {
    for (const auto& [name, form] : match.rule->column_forms) {
      const Column* chosen = lineage.first_holder(*match.owner, name);
      for (TableView::Kept& kept : view.columns) {
        if (kept.column == chosen) kept.form = form;
      }
    }
  }
  for (const TableView::Kept& kept : view.columns) {
    if (kept.form != ColumnForm::Real) continue;
    const Column& column = *kept.column;
    if (column.kind != ValueKind::Decimal && column.kind != ValueKind::Float32 && column.kind != ValueKind::Float64) {
      throw Error(R"("real" is for decimals and floats, and column {} is {}; choose another form)", column.name,
                  column.type);
    }
    if (std::count(view.table().key.begin(), view.table().key.end(), column.id) > 0) {
      throw Error(R"("real" might round two values of the key's column {} to one; choose another form)", column.name);
    }
  }
}

// A mask that cannot hold still hides its column, as the view may be shown.
template <bool IsForUnfit>
void mask_columns(TableView& view, const Lineage& lineage, const Matches& matches) {
  const TableMasks masks = find_masks(lineage, matches);
  const std::string* problem = nullptr;
  for (TableView::Kept& kept : view.columns) {
    const ColumnId id = kept.column->id;
    if (!masks.columns.contains(id) || masks.columns.at(id).is_for_unfit != IsForUnfit) continue;
    kept.mask = masks.columns.at(id);
    if (kept.mask->kind == Mask::Kind::Text) kept.form = ColumnForm::Exact;
    put_varint(view.mask_identity, id);
    put_varint(view.mask_identity, static_cast<uint64_t>(kept.mask->kind) | (IsForUnfit ? 0x40U : 0U));
    put_sized(view.mask_identity, kept.mask->value);
    if (problem == nullptr && masks.problems.contains(id)) problem = &masks.problems.at(id);
  }
  if (problem != nullptr) throw Error("{}", *problem);
}

void find_cells(TableView& view) {
  for (const TableView::Kept& kept : view.columns) {
    if (kept.column->sent) view.cells.push_back(kept);
  }
  for (const ColumnId id : view.table().key) {
    const auto cell = std::find_if(view.cells.begin(), view.cells.end(),
                                   [&](const TableView::Kept& kept) { return kept.column->id == id; });
    if (cell == view.cells.end()) return view.key.clear();
    view.key.push_back(cell - view.cells.begin());
  }
}

void bind_filter(TableView& view, const Lineage& lineage, const Matches& matches) {
  Predicate all{.kind = Predicate::Kind::And};
  for (const Lineage::Match& match : matches) {
    if (match.rule->where.empty()) continue;
    const ColumnFinder find = [&](const std::string& name) { return lineage.first_holder(*match.owner, name); };
    all.parts.push_back(bind_where(parse_where(match.rule->where), view.table(), find));
  }
  if (all.parts.empty()) return;
  view.filter = std::make_shared<const Filter>(std::move(all));
  view.filter_identity = view.filter->identity();
}

// Whether the source may store a value out of line, and so leave it out of an update.
bool may_be_large(ValueKind kind) {
  return kind == ValueKind::Other || kind == ValueKind::Decimal || kind == ValueKind::Text ||
         kind == ValueKind::PaddedText || kind == ValueKind::Bytes || kind == ValueKind::Json;
}

bool needs_old_rows(const TableView& view) {
  const std::vector<ColumnId>& key = view.table().key;
  if (view.key.size() != key.size()) return true;
  if (!view.filter) return false;
  // A row that a key update moves into the filter becomes an insert, which needs every cell.
  return !view.filter->reads_only(key) || std::any_of(view.cells.begin(), view.cells.end(), [&](const auto& kept) {
    return may_be_large(kept.column->kind) && std::find(key.begin(), key.end(), kept.column->id) == key.end();
  });
}

// A table that the rules keep.
struct Candidate {
  DefinitionPtr definition;
  TableName name;
  // Another table of the same target name.
  const Table* rival = nullptr;
};

// A step that fails becomes the view's problem.
template <typename Step>
void attempt(std::string_view rule, const Step& step, TableView& view, const Lineage& lineage, const Matches& matches) {
  try {
    step(view, lineage, matches);
  } catch (const Error& error) {
    view.problem = fmt::format("`{}` cannot hold for table {}: {}, then run `fanlog activate`", rule,
                               view.table().name.text(), error.what());
  }
}

void add_filter(TableView& view, const Lineage& lineage, const Matches& matches) {
  attempt("where", bind_filter, view, lineage, matches);
  view.awaits_old_rows = view.table().holds_rows && !view.table().logs_old_rows && needs_old_rows(view);
}

TableView build_view(const Candidate& candidate, const Catalog& catalog, const Rules& rules) {
  TableView view{.definition = candidate.definition, .name = candidate.name};
  const Table& table = view.table();
  const Lineage lineage(catalog, table);
  const Matches matches = lineage.matches(rules);
  for (const Column& column : table.columns) {
    if (is_excluded(column, lineage, matches) || !hidden_source(column, matches).empty()) continue;
    view.columns.push_back({&column, column.name, rules.column_form});
  }
  view.has_native_declarations = rules.column_form != ColumnForm::Exact;
  attempt("sqlite_types", choose_forms, view, lineage, matches);
  attempt("rename_columns", name_columns, view, lineage, matches);
  attempt("unfit", mask_columns<true>, view, lineage, matches);
  attempt("mask", mask_columns<false>, view, lineage, matches);
  find_cells(view);
  choose_writes(view, lineage, rules);
  add_filter(view, lineage, matches);
  if (candidate.rival != nullptr) {
    view.problem = fmt::format(
        "tables {} and {} would both be {} on the target; give one a `rename` or exclude it, then run `fanlog "
        "activate`",
        table.name.text(), candidate.rival->name.text(), view.name.text());
  }
  view.keeps_old_rows = rules.feed && table.logs_old_rows && !view.key.empty();
  return view;
}

bool is_same(const TableView& one, const TableView& other) {
  const auto same_column = [](const TableView::Kept& left, const TableView::Kept& right) {
    return left.column == right.column && left.name == right.name && left.form == right.form &&
           left.is_counter == right.is_counter;
  };
  return one.definition == other.definition && one.name == other.name && one.problem == other.problem &&
         one.is_written == other.is_written && one.write_problem == other.write_problem &&
         one.filter_identity == other.filter_identity && one.mask_identity == other.mask_identity &&
         std::equal(one.columns.begin(), one.columns.end(), other.columns.begin(), other.columns.end(), same_column);
}

bool narrows(const Rules& rules) {
  const auto is_everything = [](const std::string& pattern) { return pattern == "*" || pattern == "*.*"; };
  return !rules.exclude.empty() ||
         (!rules.tables.empty() && std::none_of(rules.tables.begin(), rules.tables.end(), is_everything));
}

// Turns a shape into that of another catalog.
class ShapeBuilder {
 public:
  ShapeBuilder(Shape& shape, const Rules& origin, const Rules& sink) : shape_(shape), origin_(origin), sink_(sink) {}

  void move_to(const Catalog& catalog) {
    const std::set<TableId> affected = take_catalog(catalog);
    const std::map<TableId, std::string> renames = assign_renames(shape_, sink_);
    for (const TableId id : affected) {
      if (const TableViewPtr view = shape_.tables.get(id)) give_up_name(id, view->name);
      const Table* table = catalog.table(id);
      if (table != nullptr && is_kept(*table)) {
        take_name(id, target_name(*table, sink_, renames));
      } else {
        shape_.tables.erase(id);
      }
    }
    for (const auto& [key, name] : disturbed_names_) build_views(name, shape_.name_holders.get(key));
  }

 private:
  // Returns the tables whose views may change: a table's rules also hold for its partitions, and a `rename` may pass
  // from one claimant to another.
  std::set<TableId> take_catalog(const Catalog& catalog) {
    const std::vector<TableId> changed = catalog.tables().differing_keys(shape_.catalog.tables());
    shape_.catalog = catalog;
    std::set<TableId> affected(changed.begin(), changed.end());
    bool claims_changed = false;
    for (const TableId id : changed) {
      for (const TableId partition : catalog.partitions_below(id)) affected.insert(partition);
      claims_changed |= shape_.rename_claimants.erase(id) != 0;
      const Table* table = catalog.table(id);
      if (table == nullptr || !claims_rename(*table, sink_)) continue;
      shape_.rename_claimants.insert(id);
      claims_changed = true;
    }
    if (claims_changed) affected.insert(shape_.rename_claimants.begin(), shape_.rename_claimants.end());
    return affected;
  }

  bool is_kept(const Table& table) const {
    const Lineage lineage(shape_.catalog, table);
    return lineage.is_kept(origin_) && lineage.is_kept(sink_);
  }

  // Notes that the name's holders change, and returns its key. No name holds a zero byte, though it may hold a dot.
  std::string disturb(const TableName& name) {
    return disturbed_names_.emplace(name.schema + '\0' + name.name, name).first->first;
  }

  void give_up_name(TableId id, const TableName& name) {
    const std::string key = disturb(name);
    std::set<TableId> holders = shape_.name_holders.get(key);
    holders.erase(id);
    holders.empty() ? shape_.name_holders.erase(key) : shape_.name_holders.set(key, std::move(holders));
  }

  void take_name(TableId id, const TableName& name) {
    const std::string key = disturb(name);
    std::set<TableId> holders = shape_.name_holders.get(key);
    holders.insert(id);
    shape_.name_holders.set(key, std::move(holders));
  }

  void build_views(const TableName& name, const std::set<TableId>& holders) {
    for (const TableId id : holders) {
      Candidate candidate{shape_.catalog.tables().at(id), name};
      if (holders.size() > 1) {
        candidate.rival = shape_.catalog.table(id == *holders.begin() ? *holders.rbegin() : *holders.begin());
      }
      TableView view = build_view(candidate, shape_.catalog, sink_);
      if (const TableViewPtr previous = shape_.tables.get(id); previous && is_same(view, *previous)) continue;
      shape_.tables.set(id, std::make_shared<const TableView>(std::move(view)));
    }
  }

  Shape& shape_;
  const Rules& origin_;
  const Rules& sink_;
  std::map<std::string, TableName> disturbed_names_;
};

}  // namespace

Shape project(const Catalog& catalog, const Rules& origin, const Rules& sink, const Shape* previous) {
  Shape shape = previous != nullptr ? *previous : Shape();
  shape.rename_schemas = sink.rename_schemas;
  shape.privileges = sink.privileges;
  shape.partial = narrows(origin) || narrows(sink);
  for (const auto& [id, view] : std::exchange(shape.unlinked, {})) shape.tables.set(id, view);
  ShapeBuilder(shape, origin, sink).move_to(catalog);
  link_tables(shape, sink, previous);
  return shape;
}

Rules without_filters(Rules rules) {
  for (auto& [table, rule] : rules.table_rules) rule.where.clear();
  return rules;
}

TableViewPtr with_filter(const TableViewPtr& unfiltered, const Catalog& catalog, const Rules& sink) {
  const Lineage lineage(catalog, unfiltered->table());
  const Matches matches = lineage.matches(sink);
  const auto filters = [](const Lineage::Match& match) { return !match.rule->where.empty(); };
  if (std::none_of(matches.begin(), matches.end(), filters)) return unfiltered;
  TableView view = *unfiltered;
  add_filter(view, lineage, matches);
  return std::make_shared<const TableView>(std::move(view));
}

}  // namespace fanlog
