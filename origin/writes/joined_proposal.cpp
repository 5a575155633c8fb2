#include "origin/writes/joined_proposal.h"

#include <algorithm>
#include <numeric>

namespace fanlog {
namespace {

constexpr size_t kLargestSplitBytes = size_t{16} << 20U;

std::optional<Proposal> join_pieces(const Candidate& candidate) {
  Proposal whole = candidate.first;
  size_t bytes = whole.row_bytes();
  if (whole.is_continued) {
    candidate.visit_rest([&](const Proposal& piece) {
      bytes += piece.row_bytes() + piece.changes.size() * sizeof(ProposedChange);
      if (bytes > kLargestSplitBytes) return;
      whole.problem += piece.problem;
      for (ProposedChange change : piece.changes) {
        change.layout = whole.index_of(piece.layouts.at(change.layout));
        whole.changes.push_back(std::move(change));
      }
    });
  }
  if (bytes > kLargestSplitBytes || !whole.problem.empty()) return std::nullopt;
  return whole;
}

// Finds which changes belong together. A row goes by a name for each set of its columns that something points to.
class ChangeLinks {
 public:
  ChangeLinks(const Proposal& whole, const std::string& sink, WriteRights& rights)
      : whole_(whole), sink_(sink), rights_(rights), catalog_(rights.scheme().catalog), leaders_(whole.changes.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (const ProposedLayout& layout : whole.layouts) note_referenced_columns(layout);
    for (size_t change = 0; change < leaders_.size(); ++change) note_change(change);
    for (const auto& [name, uses] : uses_) link_uses(uses);
    link_counts();
  }

  // The first change of the part that this one is in.
  size_t leader(size_t change) {
    while (leaders_[change] != change) change = leaders_[change] = leaders_[leaders_[change]];
    return change;
  }

 private:
  struct Uses {
    std::vector<size_t> changing;
    std::vector<size_t> pointing;
  };

  void link(size_t one, size_t other) {
    const size_t left = leader(one);
    const size_t right = leader(other);
    leaders_[std::max(left, right)] = std::min(left, right);
  }

  // Partitions number their columns apart, so a row's name has the root's id and the columns' names.
  TableId root_of(TableId id) const {
    const Table* table = catalog_.table(id);
    return table == nullptr || table->partition_of == 0 ? id : root_of(table->partition_of);
  }

  static std::vector<std::string> names_of(const Table& table, const std::vector<ColumnId>& ids) {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const ColumnId id : ids) names.push_back(table.column(id) == nullptr ? "" : table.column(id)->name);
    return names;
  }

  void note_referenced_columns(const ProposedLayout& layout) {
    const Table* table = catalog_.table(layout.table);
    if (table == nullptr) return;
    unique_columns_[root_of(table->id)].insert(names_of(*table, table->key));
    for (const ForeignKey& key : table->foreign_keys) {
      const Table* parent = catalog_.table(key.parent);
      if (parent != nullptr) unique_columns_[root_of(key.parent)].insert(names_of(*parent, key.parent_columns));
    }
  }

  // It is empty unless the row has a value for each of its `own` columns.
  std::string row_name(TableId named, const std::vector<std::string>& columns, const Table& table,
                       const std::vector<std::string>& own, const ProposedLayout& layout,
                       const std::vector<Cell>& row) const {
    std::string name;
    put_varint(name, root_of(named));
    for (size_t i = 0; i < own.size(); ++i) {
      const auto place = std::ranges::find_if(
          layout.columns, [&](ColumnId id) { return table.column(id) != nullptr && table.column(id)->name == own[i]; });
      if (place == layout.columns.end()) return "";
      const Cell cell = row[static_cast<size_t>(place - layout.columns.begin())];
      if (cell.is_null()) return "";
      put_sized(name, columns[i]);
      put_cell(name, cell);
    }
    return name;
  }

  bool only_counts(const ProposedChange& change, const std::vector<Cell>& before, const std::vector<Cell>& after) {
    const ProposedLayout& layout = whole_.layouts[change.layout];
    const TableViewPtr view = rights_.view(sink_, layout.table);
    if (change.operation != Operation::Update || !view) return false;
    for (size_t i = 0; i < before.size(); ++i) {
      const auto counts = [&](const TableView::Kept& kept) {
        return kept.is_counter && kept.column->id == layout.columns[i];
      };
      if (before[i] != after[i] && std::ranges::none_of(view->cells, counts)) return false;
    }
    return true;
  }

  void note_change(size_t index) {
    const ProposedChange& change = whole_.changes[index];
    const ProposedLayout& layout = whole_.layouts[change.layout];
    const Table* table = catalog_.table(layout.table);
    if (table == nullptr) return uses_[std::to_string(layout.table)].changing.push_back(index);
    std::vector<Cell> before;
    std::vector<Cell> after;
    unpack(change.before, before);
    unpack(change.after, after);
    const bool counts = only_counts(change, before, after);
    const auto note = [&](const std::string& name, bool is_own) {
      if (name.empty()) return;
      if (counts) return counts_[index].push_back(name);
      (is_own ? uses_[name].changing : uses_[name].pointing).push_back(index);
    };
    for (const std::vector<Cell>* row : {&before, &after}) {
      if (row->empty()) continue;
      for (const std::vector<std::string>& columns : unique_columns_[root_of(table->id)]) {
        note(row_name(table->id, columns, *table, columns, layout, *row), true);
      }
      for (const ForeignKey& key : table->foreign_keys) {
        const Table* parent = catalog_.table(key.parent);
        if (parent == nullptr) continue;
        const std::vector<std::string> own = names_of(*table, key.columns);
        note(row_name(key.parent, names_of(*parent, key.parent_columns), *table, own, layout, *row), false);
      }
    }
  }

  void link_uses(const Uses& uses) {
    if (uses.changing.empty()) return;
    for (const size_t change : uses.changing) link(uses.changing.front(), change);
    for (const size_t change : uses.pointing) link(uses.changing.front(), change);
  }

  // The nearest changes before and after one of counters that point to a row which it names.
  struct Neighbours {
    std::optional<size_t> earlier;
    std::optional<size_t> later;
  };

  Neighbours neighbours_of(size_t change, const std::vector<std::string>& names) {
    Neighbours found;
    for (const std::string& name : names) {
      const auto uses = uses_.find(name);
      if (uses == uses_.end()) continue;
      if (!uses->second.changing.empty()) link(change, uses->second.changing.front());
      const std::vector<size_t>& pointing = uses->second.pointing;
      const auto later = std::ranges::lower_bound(pointing, change);
      if (later != pointing.end()) found.later = std::min(found.later.value_or(SIZE_MAX), *later);
      if (later != pointing.begin()) found.earlier = std::max(found.earlier.value_or(0), *(later - 1));
    }
    return found;
  }

  // A program counts either before or after it writes the row that it counts for. The changes at the two ends, which
  // have a neighbour on one side only, show which.
  void link_counts() {
    std::map<size_t, Neighbours> all;
    int64_t votes_for_later = 0;
    for (const auto& [change, names] : counts_) {
      const Neighbours& found = all[change] = neighbours_of(change, names);
      votes_for_later += int{found.later.has_value()} - int{found.earlier.has_value()};
    }
    for (const auto& [change, found] : all) {
      const bool takes_later = found.later && (votes_for_later > 0 || !found.earlier);
      if (takes_later || found.earlier) link(change, takes_later ? *found.later : *found.earlier);
    }
  }

  const Proposal& whole_;
  const std::string& sink_;
  WriteRights& rights_;
  const Catalog& catalog_;
  std::vector<size_t> leaders_;
  std::map<TableId, std::set<std::vector<std::string>>> unique_columns_;
  std::map<std::string, Uses> uses_;
  // The changes of nothing but counters, with the rows that they name.
  std::map<size_t, std::vector<std::string>> counts_;
};

}  // namespace

std::vector<Proposal> split_joined(const Candidate& joined, WriteRights& rights) {
  std::optional<Proposal> whole = join_pieces(joined);
  if (!whole) return {};
  ChangeLinks links(*whole, joined.sink, rights);
  std::vector<Proposal> parts;
  std::map<size_t, size_t> part_of_leader;
  for (size_t index = 0; index < whole->changes.size(); ++index) {
    const auto [entry, is_new] = part_of_leader.try_emplace(links.leader(index), parts.size());
    if (is_new) parts.push_back({.id = whole->id, .previous_chain = whole->previous_chain, .time = whole->time});
    Proposal& part = parts[entry->second];
    ProposedChange& change = whole->changes[index];
    change.layout = part.index_of(whole->layouts[change.layout]);
    part.changes.push_back(std::move(change));
  }
  return parts;
}

}  // namespace fanlog
