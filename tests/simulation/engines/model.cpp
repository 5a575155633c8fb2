#include "tests/simulation/engines/model.h"

#include <algorithm>

#include "sink/records.h"
#include "tests/simulation/engines/application.h"
#include "tests/simulation/engines/fake_target.h"
#include "topology/document.h"

namespace fanlog::test {
namespace {

const std::string kTopologyRecord = "topology";

const std::map<std::string, bool (*)(const Values&)> kConditions{
    {"", [](const Values&) { return true; }},
    {"id < 15", [](const Values& row) { return row[kIdColumn] < 15; }},
    {"region = 2", [](const Values& row) { return row[kRegionColumn] == 2; }},
    {"region <> 1", [](const Values& row) { return row[kRegionColumn] > 1; }},
    {"region IS NULL OR id > 20", [](const Values& row) { return row[kRegionColumn] == 0 || row[kIdColumn] > 20; }}};

const std::map<std::string, ColumnId> kExcludable{{"id", kIdColumn}, {"note", kNoteColumn}, {"amount", kAmountColumn}};

}  // namespace

Rules choose_rules(Dice& dice) {
  Rules rules;
  if (dice.one_in(3)) return rules;
  for (TableId table = 1; table <= Application::kLastTable; ++table) {
    const std::string name = first_name_of(table).text();
    if (dice.one_in(8)) {
      rules.exclude.push_back(name);
      continue;
    }
    if (dice.one_in(3)) rules.table_rules[name].where = dice.pick(kConditions).first;
    if (dice.one_in(4)) rules.table_rules[name].exclude_columns = {dice.pick(kExcludable).first};
  }
  return rules;
}

bool TargetModel::read_records() {
  const PersistentMap<std::string, std::string>& records = target_.committed().records;
  if (!records.contains(kPositionRecord)) return false;
  const Progress progress = decode_progress(records.at(kPositionRecord));
  position_ = index_of(progress.source_position);
  has_writes_under_way_ = target_.committed().has_writes_under_way();
  is_within_frame_ = progress.position.commit != 0;
  if (records.at(kTopologyRecord) != document_) {
    document_ = records.at(kTopologyRecord);
    rules_ = read_document(document_).node(sink_).rules;
    verdicts_.clear();
  }
  return true;
}

bool TargetModel::keeps(TableId table) const {
  return rules_.exclude.empty() || std::ranges::count(rules_.exclude, first_name_of(table).text()) == 0;
}

Rows TargetModel::project(const SourceTable& table) const {
  const auto found = rules_.table_rules.find(first_name_of(table.definition->id).text());
  const TableRule rule = found == rules_.table_rules.end() ? TableRule() : found->second;
  const auto passes = kConditions.at(rule.where);
  Rows rows;
  for (Values row : table.rows) {
    if (!passes(row)) continue;
    row[0] = 0;
    for (const std::string& column : rule.exclude_columns) row[kExcludable.at(column)] = 0;
    rows.push_back(row);
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

Rows TargetModel::expected_rows(TableId table) const { return project(*source_.tables_at(position_).at(table)); }

const std::string& TargetModel::difference_of(const std::shared_ptr<const SourceTable>& source, TableId id) {
  const std::shared_ptr<const TargetTable>& target = target_.committed().tables.at(id);
  Verdict& verdict = verdicts_[id];
  // Books has the checks for that time.
  if (id > Application::kLastTable && has_writes_under_way_) return (verdict = {}).difference;
  if (verdict.source == source && verdict.target == target) return verdict.difference;
  verdict = {source, target};
  if (target->is_loading) return verdict.difference;
  const Rows expected = project(*source);
  Rows found = target->rows;
  std::sort(found.begin(), found.end());
  if (found != expected) verdict.difference = describe_difference(expected, found);
  return verdict.difference;
}

std::string TargetModel::compare_with(const SourceTables& tables) {
  const auto& held = target_.committed().tables;
  has_stale_catalog_ = false;
  for (const auto& [id, table] : held) {
    if (tables.contains(id) && keeps(id)) continue;
    if (!allows_stale_catalog_ || !table->is_loading) return fmt::format("t{} should not be there", id);
    has_stale_catalog_ = true;
  }
  for (const auto& [id, table] : tables) {
    if (!keeps(id)) continue;
    if (!held.contains(id)) {
      if (!allows_stale_catalog_) return fmt::format("t{} is missing", id);
      has_stale_catalog_ = true;
      continue;
    }
    const std::string& difference = difference_of(table, id);
    if (!difference.empty() && !held.at(id)->may_differ) return fmt::format("t{} {}", id, difference);
  }
  return {};
}

void TargetModel::check_commit() {
  if (!read_records()) {
    verdicts_.clear();
    return trace_.expect(target_.committed().tables.empty(), "has tables and no position");
  }
  const std::string fault = compare_with(source_.tables_at(position_));
  // The record does not say which commit of the frame comes next, so any later one will do.
  bool fits = fault.empty();
  for (auto later = source_.history().upper_bound(position_);
       !fits && is_within_frame_ && later != source_.history().end(); ++later) {
    fits = compare_with(later->second).empty();
  }
  trace_.expect(fits, "is not the source at its position {}: {}", position_, fault);

  const std::set<TableId> differing = is_within_frame_ ? std::set<TableId>() : differing_tables();
  std::erase_if(differs_since_, [&](const auto& entry) { return !differing.contains(entry.first); });
  for (const TableId table : differing) differs_since_.try_emplace(table, clock_.now());
  for (const auto& [id, table] : target_.committed().tables) {
    if (table->may_differ) could_differ_.insert(id);
  }
}

void TargetModel::note_change_from_outside() {
  differs_since_.clear();
  check_commit();
}

std::set<TableId> TargetModel::differing_tables() const {
  std::set<TableId> tables;
  for (const auto& [id, verdict] : verdicts_) {
    if (!verdict.difference.empty() && target_.committed().tables.contains(id)) tables.insert(id);
  }
  return tables;
}

bool TargetModel::has_differed_since(TableId table, Instant time) const {
  const auto found = differs_since_.find(table);
  return found != differs_since_.end() && found->second <= time;
}

std::string TargetModel::lag() const {
  if (!target_.committed().records.contains(kPositionRecord)) return "has not joined";
  if (has_stale_catalog_) return "has other tables than the source";
  if (has_writes_under_way_) return "has local writes under way";
  const LogIndex last_write = source_.history().rbegin()->first;
  if (position_ < last_write) return fmt::format("is at {} of the source's {}", position_, last_write);
  for (const auto& [id, table] : target_.committed().tables) {
    if (table->is_loading) return fmt::format("is loading t{}", id);
  }
  return {};
}

}  // namespace fanlog::test
