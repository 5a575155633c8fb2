#include "scheme/rules/shape.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "scheme/rules/bind.h"
#include "scheme/rules/lineage.h"
#include "support/error.h"

namespace fanlog {
namespace {

using Matches = std::vector<Lineage::Match>;

// The `rename` of each table that has one.
std::map<TableId, std::string> assign_renames(const Catalog& catalog, const Rules& rules) {
  std::map<std::string, const Table*> holders;
  for (const auto& [name, rule] : rules.table_rules) {
    if (!rule.rename.empty()) holders[name] = nullptr;
  }
  if (holders.empty()) return {};
  // Of several former holders, the youngest table wins.
  for (const auto& [id, definition] : catalog.tables()) {
    const Table& table = *definition->table;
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
  Condition all{.kind = Condition::Kind::And};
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
  // Null if the table is new to the shape.
  TableViewPtr previous;
  // Whether the table and its ancestors are defined as they were.
  bool unchanged = false;
  // Another table of the same target name.
  const Table* rival = nullptr;
};

TableView build_view(const Candidate& candidate, const Catalog& catalog, const Rules& rules) {
  TableView view{.definition = candidate.definition, .name = candidate.name};
  const Table& table = view.table();
  const Lineage lineage(catalog, table);
  const Matches matches = lineage.matches(rules);
  const auto attempt = [&](std::string_view rule, auto step) {
    try {
      step(view, lineage, matches);
    } catch (const Error& error) {
      view.problem = fmt::format("`{}` cannot hold for table {}: {}, then run `fanlog activate`", rule,
                                 table.name.text(), error.what());
    }
  };
  for (const Column& column : table.columns) {
    if (!is_excluded(column, lineage, matches)) view.columns.push_back({&column, column.name});
  }
  attempt("rename_columns", name_columns);
  find_cells(view);
  attempt("where", bind_filter);
  if (candidate.rival != nullptr) {
    view.problem = fmt::format(
        "tables {} and {} would both be {} on the target; give one a `rename` or exclude it, then run `fanlog "
        "activate`",
        table.name.text(), candidate.rival->name.text(), view.name.text());
  }
  view.awaits_old_rows = table.holds_rows && !table.logs_old_rows && needs_old_rows(view);
  view.keeps_old_rows = rules.feed && table.logs_old_rows && !view.key.empty();
  return view;
}

bool is_same(const TableView& one, const TableView& other) {
  const auto same_column = [](const TableView::Kept& left, const TableView::Kept& right) {
    return left.column == right.column && left.name == right.name;
  };
  return one.definition == other.definition && one.name == other.name && one.problem == other.problem &&
         one.filter_identity == other.filter_identity &&
         std::equal(one.columns.begin(), one.columns.end(), other.columns.begin(), other.columns.end(), same_column);
}

TableViewPtr view_of(const Candidate& candidate, const Catalog& catalog, const Rules& rules) {
  const TableViewPtr& previous = candidate.previous;
  if (previous && candidate.unchanged && previous->name == candidate.name && previous->problem.empty() &&
      candidate.rival == nullptr) {
    return previous;
  }
  TableView view = build_view(candidate, catalog, rules);
  return previous && is_same(view, *previous) ? previous : std::make_shared<const TableView>(std::move(view));
}

bool is_unchanged(const Table& table, const Catalog& now, const Catalog& before) {
  const Table* member = &table;
  for (size_t depth = 0; depth <= now.tables().size() && member == before.table(member->id); ++depth) {
    if (member->partition_of == 0) return true;
    member = now.table(member->partition_of);
    if (member == nullptr) break;
  }
  return false;
}

void find_rivals(std::vector<Candidate>& candidates) {
  const auto hash = [](const TableName* name) {
    return std::hash<std::string>()(name->schema) * 31 + std::hash<std::string>()(name->name);
  };
  const auto equal = [](const TableName* one, const TableName* other) { return *one == *other; };
  std::unordered_map<const TableName*, Candidate*, decltype(hash), decltype(equal)> holders(candidates.size());
  for (Candidate& candidate : candidates) {
    const auto [holder, is_new] = holders.emplace(&candidate.name, &candidate);
    if (is_new) continue;
    candidate.rival = &*holder->second->definition->table;
    holder->second->rival = &*candidate.definition->table;
  }
}

bool narrows(const Rules& rules) {
  const auto is_everything = [](const std::string& pattern) { return pattern == "*" || pattern == "*.*"; };
  return !rules.exclude.empty() ||
         (!rules.tables.empty() && std::none_of(rules.tables.begin(), rules.tables.end(), is_everything));
}

}  // namespace

Shape project(const Catalog& catalog, const Rules& origin, const Rules& sink, const Shape* previous) {
  const std::map<TableId, std::string> renames = assign_renames(catalog, sink);
  std::vector<Candidate> candidates;
  for (const auto& [id, definition] : catalog.tables()) {
    const Table& table = *definition->table;
    TableViewPtr known;
    if (previous != nullptr) {
      if (const auto found = previous->tables.find(id); found != previous->tables.end()) known = found->second;
    }
    const bool unchanged = previous != nullptr && is_unchanged(table, catalog, previous->catalog);
    if (unchanged && !known) continue;
    if (!unchanged) {
      const Lineage lineage(catalog, table);
      if (!lineage.is_kept(origin) || !lineage.is_kept(sink)) continue;
    }
    candidates.push_back({definition, target_name(table, sink, renames), std::move(known), unchanged});
  }
  find_rivals(candidates);

  Shape shape{.catalog = catalog,
              .rename_schemas = sink.rename_schemas,
              .privileges = sink.privileges,
              .partial = narrows(origin) || narrows(sink)};
  for (const Candidate& candidate : candidates) {
    shape.tables.emplace_hint(shape.tables.end(), candidate.definition->table->id, view_of(candidate, catalog, sink));
  }
  return shape;
}

}  // namespace fanlog
