#include "scheme/rules/follow.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "scheme/rules/bind.h"
#include "scheme/rules/lineage.h"
#include "support/crypto.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

using LinkedViews = std::map<TableId, TableViewPtr>;

// How a key column's text is read so that equal values have equal bytes, or nothing if there is no such way.
std::optional<Reading> key_reading(const Column& column) {
  if (column.order == TextOrder::Opaque) return std::nullopt;
  switch (column.kind) {
    // Keys need no order, and equal values of these kinds already have equal text.
    case ValueKind::Time:
    case ValueKind::UtcTimestamp:
      return Reading::Verbatim;
    case ValueKind::Json:
    case ValueKind::Other:
      return std::nullopt;
    default:
      return reading_of(column.kind);
  }
}

// Kinds of one family have keys that compare with each other.
ValueKind key_family(ValueKind kind) {
  switch (kind) {
    case ValueKind::Integer:
      return ValueKind::Decimal;
    case ValueKind::Float32:
      return ValueKind::Float64;
    case ValueKind::PaddedText:
      return ValueKind::Text;
    case ValueKind::Date:
      return ValueKind::Timestamp;
    default:
      return kind;
  }
}

Field key_field(const Table& table, const Column* column) {
  if (column == nullptr) throw Error("the definition of {} lacks a column of the foreign key", table.name.text());
  const std::optional<Reading> reading = key_reading(*column);
  if (!column->sent || !reading) {
    const std::string kind = !column->sent                        ? "is generated"
                             : column->order == TextOrder::Opaque ? "has a nondeterministic collation"
                                                                  : "is of the type " + column->type;
    throw Error("column {} of {} {}, so its keys cannot be compared as the source does; use a `where` instead",
                column->name, table.name.text(), kind);
  }
  const auto cell = std::count_if(table.columns.data(), column, [](const Column& other) { return other.sent; });
  return {.column = column, .cell = static_cast<size_t>(cell), .reading = *reading};
}

std::string quoted_names(const Table& table, const std::vector<ColumnId>& columns) {
  std::vector<std::string> names;
  for (const ColumnId id : columns) {
    if (const Column* column = table.column(id)) names.push_back('"' + column->name + '"');
  }
  return '[' + join(names, ", ") + ']';
}

bool is_same_link(const ForeignKey& one, const ForeignKey& other) {
  return one.parent == other.parent && one.columns == other.columns && one.parent_columns == other.parent_columns;
}

// Names where the table's keys do lead, which shows a misspelt parent, or one that lies a level further up.
std::string other_keys(const Catalog& catalog, const Table& table) {
  std::vector<std::string> keys;
  for (const ForeignKey& key : table.foreign_keys) {
    const Table* parent = catalog.table(key.parent);
    if (parent != nullptr) keys.push_back(parent->name.text() + " from " + quoted_names(table, key.columns));
  }
  return keys.empty() ? "" : ", only to " + join(keys, " and ");
}

const ForeignKey& find_foreign_key(const Catalog& catalog, const Lineage& lineage, const Lineage::Match& match) {
  const Follow& rule = match.rule->follow;
  const Table& table = lineage.table();
  std::set<ColumnId> wanted;
  for (const std::string& name : rule.columns) {
    const Column* column = lineage.first_holder(*match.owner, name);
    if (column == nullptr) throw Error("it has no column {}; correct `columns`", name);
    wanted.insert(column->id);
  }
  std::vector<const ForeignKey*> found;
  for (const ForeignKey& key : table.foreign_keys) {
    const Table* parent = catalog.table(key.parent);
    if (parent == nullptr || std::ranges::count(names_of(*parent), rule.table) == 0) continue;
    if (!wanted.empty() && wanted != std::set(key.columns.begin(), key.columns.end())) continue;
    if (std::ranges::none_of(found, [&](const ForeignKey* other) { return is_same_link(key, *other); })) {
      found.push_back(&key);
    }
  }
  if (found.empty()) {
    throw Error("it has no foreign key to {}{}{}; add that key on the source, or change the rule", rule.table,
                wanted.empty() ? "" : " from " + join(rule.columns, ", "), other_keys(catalog, table));
  }
  if (found.size() == 1) return *found.front();
  std::vector<std::string> keys;
  keys.reserve(found.size());
  for (const ForeignKey* key : found) keys.push_back(key->name + ' ' + quoted_names(table, key->columns));
  throw Error(R"(its foreign keys {} all lead to {}; choose one, as in follow = {{ table = "{}", columns = {} }})",
              join(keys, " and "), rule.table, rule.table, quoted_names(table, found.front()->columns));
}

std::vector<const TableRule*> row_rules(const Catalog& catalog, const Table& table, const Rules& rules) {
  std::vector<const TableRule*> found;
  for (const Lineage::Match& match : Lineage(catalog, table).matches(rules)) {
    if (match.rule->filters_rows()) found.push_back(match.rule);
  }
  return found;
}

TableViewPtr as_followed(TableView view) {
  view.is_followed = true;
  view.awaits_old_rows = !view.table().logs_old_rows;
  return std::make_shared<const TableView>(std::move(view));
}

// Works out the views of one sink, each after those of the tables that it follows.
class Linker {
 public:
  // It gives a table's view without `follow`, or null if the sink does not keep the table.
  using Unlinked = std::function<TableViewPtr(TableId)>;

  Linker(const Catalog& catalog, const Rules& rules, Unlinked unlinked)
      : catalog_(catalog), rules_(rules), unlinked_(std::move(unlinked)) {}

  TableViewPtr resolve(TableId id) {
    if (const auto known = linked_.find(id); known != linked_.end()) return known->second;
    require_no_cycle(id);
    TableViewPtr base = unlinked_(id);
    if (!base) return base;
    const Lineage lineage(catalog_, base->table());
    std::vector<Lineage::Match> matches = lineage.matches(rules_);
    std::erase_if(matches, [](const Lineage::Match& match) { return match.rule->follow.table.empty(); });
    if (matches.empty()) return base;
    TableView view = *base;
    path_.push_back(id);
    try {
      if (view.problem.empty()) link(view, sole_key(lineage, matches));
    } catch (const Error& error) {
      view.problem = fmt::format("`follow` cannot hold for table {}: {}, then run `fanlog activate`",
                                 view.table().name.text(), error.what());
    }
    path_.pop_back();
    return linked_[id] = std::make_shared<const TableView>(std::move(view));
  }

  // The views that differ from the unlinked ones.
  LinkedViews take() {
    for (const TableId id : followed_) linked_[id] = as_followed(*resolve(id));
    return std::move(linked_);
  }

 private:
  void require_no_cycle(TableId id) const {
    std::vector<std::string> names;
    for (auto step = std::ranges::find(path_, id); step != path_.end(); ++step) {
      names.push_back(catalog_.table(*step)->name.text());
    }
    if (names.empty()) return;
    throw Error("there is a cycle, as {} follows {}; take one `follow` out", join(names, " follows "), names.front());
  }

  const ForeignKey& sole_key(const Lineage& lineage, const std::vector<Lineage::Match>& matches) const {
    const ForeignKey& key = find_foreign_key(catalog_, lineage, matches.front());
    for (const Lineage::Match& match : matches) {
      if (is_same_link(key, find_foreign_key(catalog_, lineage, match))) continue;
      throw Error("the rules for {} and {} both hold for it, and follow different keys; take one `follow` out",
                  *matches.front().name, *match.name);
    }
    return key;
  }

  TableViewPtr usable(TableId id) {
    TableViewPtr view = resolve(id);
    if (view && !view->problem.empty()) {
      throw Error("it follows {}, whose rules cannot hold either; mend those", view->table().name.text());
    }
    return view;
  }

  static std::vector<Field> own_key(const Table& table, const ForeignKey& key, const Table& parent) {
    std::vector<Field> fields;
    for (size_t i = 0; i < key.columns.size() && i < key.parent_columns.size(); ++i) {
      Field& own = fields.emplace_back(key_field(table, table.column(key.columns[i])));
      const Field other = key_field(parent, parent.column(key.parent_columns[i]));
      if (key_family(own.column->kind) != key_family(other.column->kind)) {
        throw Error(
            "its column {} is {} and the column {} of {} is {}, which cannot be compared as the source does; "
            "give them one type, or use a `where` instead",
            own.column->name, own.column->type, other.column->name, parent.name.text(), other.column->type);
      }
      // The source casts the key to the parent's type.
      if (other.reading == Reading::Trimmed) own.reading = Reading::Trimmed;
    }
    return fields;
  }

  // A partition has its parent's columns under the same names, and with ids of its own.
  static std::vector<Field> key_in(const Table& holder, const ForeignKey& key, const Table& parent) {
    std::vector<Field> fields;
    for (const ColumnId id : key.parent_columns) {
      const Column* wanted = parent.column(id);
      const auto found = std::ranges::find_if(
          holder.columns, [&](const Column& column) { return wanted != nullptr && column.name == wanted->name; });
      fields.push_back(key_field(holder, found == holder.columns.end() ? nullptr : &*found));
    }
    return fields;
  }

  void link(TableView& view, const ForeignKey& key) {
    const Table& parent = *catalog_.table(key.parent);
    const TableViewPtr parent_view = usable(key.parent);
    if (!parent_view)
      throw Error("the sink does not keep {}; add it to `tables`, or do not exclude it", parent.name.text());
    ParentLink link{.parent = key.parent, .key = own_key(view.table(), key, parent)};
    for (const Field& field : link.key) {
      // These servers' collations take texts for equal that differ in case or accents.
      if (!is_mysql_family(view.definition->dialect.kind) || field.column->order != TextOrder::Collated) continue;
      throw Error(
          "its column {} may equal its parent's in other letters; give both a binary collation, or use a `where` "
          "instead",
          field.column->name);
    }
    std::string identity = fmt::format("{} {} {}", view.filter_identity, key.parent, parent_view->filter_identity);
    for (size_t i = 0; i < link.key.size(); ++i)
      identity += fmt::format(" {}>{}", key.columns[i], key.parent_columns[i]);

    std::vector<TableId> holders = catalog_.partitions_below(key.parent);
    holders.push_back(key.parent);
    std::ranges::sort(holders);
    const std::vector<const TableRule*> parent_rules = row_rules(catalog_, parent, rules_);
    for (const TableId id : holders) {
      const Table& table = *catalog_.table(id);
      if (!table.holds_rows) continue;
      const TableViewPtr holder = usable(id);
      // A partition that only has its parent's rules adds nothing, so that a new one changes no identity.
      if (!holder || row_rules(catalog_, table, rules_) != parent_rules) {
        identity += fmt::format(" {}:{}", id, holder ? holder->filter_identity : "none");
      }
      if (!holder) continue;
      link.parents.push_back({as_followed(*holder), key_in(table, key, parent)});
    }

    for (const ParentLink::Parent& holder : link.parents) followed_.insert(holder.view->id());
    view.awaits_old_rows = view.table().holds_rows && !view.table().logs_old_rows;
    if (!view.filter) view.filter = std::make_shared<const Filter>(Predicate{.truth = Truth::True});
    // Sinks load a table again if this changes, so it must stay as it is.
    const Hash hash = hash_of(identity);
    view.filter_identity = "follow 1:" + to_hex(fanlog::view(hash));
    view.follow = std::make_shared<const ParentLink>(std::move(link));
  }

  const Catalog& catalog_;
  const Rules& rules_;
  const Unlinked unlinked_;
  LinkedViews linked_;
  std::set<TableId> followed_;
  // The tables that are being resolved. Each follows the next.
  std::vector<TableId> path_;
};

bool chooses_alike(const TableView& one, const TableView& other) {
  const auto holders = [](const TableView& view) {
    std::vector<TableViewPtr> views;
    if (!view.follow) return views;
    for (const ParentLink::Parent& parent : view.follow->parents) views.push_back(parent.view);
    return views;
  };
  const auto is_alike = [](const TableViewPtr& left, const TableViewPtr& right) {
    return left->definition == right->definition && chooses_alike(*left, *right);
  };
  return one.problem == other.problem && one.filter_identity == other.filter_identity &&
         one.awaits_old_rows == other.awaits_old_rows && one.is_followed == other.is_followed &&
         std::ranges::equal(holders(one), holders(other), is_alike);
}

}  // namespace

void link_tables(Shape& shape, const Rules& sink, const Shape* previous) {
  const auto follows = [](const auto& rule) { return !rule.second.follow.table.empty(); };
  if (std::ranges::none_of(sink.table_rules, follows)) return;
  Linker linker(shape.catalog, sink, [&](TableId id) { return shape.tables.get(id); });
  for (const auto& entry : shape.tables) linker.resolve(entry.first);
  for (const auto& [id, view] : linker.take()) {
    const TableViewPtr base = shape.unlinked[id] = shape.tables.at(id);
    const bool stays = previous != nullptr && previous->unlinked.contains(id) && previous->unlinked.at(id) == base &&
                       chooses_alike(*view, *previous->tables.at(id));
    shape.tables.set(id, stays ? previous->tables.at(id) : view);
  }
}

std::map<TableId, TableViewPtr> linked_views(const Shape& unfiltered, const Rules& sink) {
  LinkedViews filtered;
  Linker linker(unfiltered.catalog, sink, [&](TableId id) {
    const auto known = unfiltered.unlinked.find(id);
    const TableViewPtr base = known != unfiltered.unlinked.end() ? known->second : unfiltered.tables.get(id);
    TableViewPtr& view = filtered[id];
    if (base && !view) view = with_filter(base, unfiltered.catalog, sink);
    return view;
  });
  LinkedViews views;
  for (const auto& entry : unfiltered.unlinked) views[entry.first] = linker.resolve(entry.first);
  for (auto& [id, view] : linker.take()) views[id] = std::move(view);
  return views;
}

}  // namespace fanlog
