#include "sink/state/load_ledger.h"

#include <utility>

#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

const std::string kLoadPrefix = "load/";
// The statements of one migration, which follow each other sooner than this, count as one setback.
constexpr std::chrono::seconds kTimeBetweenSetbacks{5};

std::string load_record(TableId table) { return kLoadPrefix + std::to_string(table); }

}  // namespace

void LoadLedger::read(const TargetRecords& records) {
  for (const auto& [key, value] : records) {
    if (key.starts_with(kLoadPrefix)) loads_[TableId(std::stoull(key.substr(kLoadPrefix.size())))] = decode_load(value);
  }
}

void LoadLedger::save() {
  for (const TableId table : std::exchange(changed_, {})) {
    std::optional<std::string> record;
    if (const auto found = loads_.find(table); found != loads_.end()) {
      TableLoad& load = found->second;
      const Progress& progress = *session_.progress();
      if (!load.merge_from) {
        load.merge_from = progress.position.frame;
        load.keep_from = progress.oldest_open;
      }
      if (!load.group) load.group = progress.position.frame;
      record = encode_load(load);
    }
    session_.begin().put_record(load_record(table), record);
  }
}

TableLoad& LoadLedger::edit(TableId table) {
  changed_.insert(table);
  return loads_.at(table);
}

void LoadLedger::restart(TableId table, bool in_one_snapshot) {
  TableLoad& load = loads_[table];
  load = {.attempt = runtime().random_id(),
          .in_one_snapshot = in_one_snapshot,
          .group = load.group,
          .setbacks = load.setbacks};
  changed_.insert(table);
}

void LoadLedger::restart_after_ddl(TableId table) {
  const bool was_loading = contains(table);
  restart(table);
  const auto last = set_back_at_.find(table);
  if (last != set_back_at_.end() && steady_now() < last->second + kTimeBetweenSetbacks) return;
  set_back_at_[table] = steady_now();
  if (was_loading) ++loads_.at(table).setbacks;
}

void LoadLedger::drop(TableId table) {
  set_back_at_.erase(table);
  loads_.erase(table);
  changed_.insert(table);
}

void LoadLedger::dissolve_groups() {
  for (auto& [table, load] : loads_) {
    load.group.reset();
    changed_.insert(table);
  }
}

void LoadLedger::commit_with(SideLoad& side, TableId table, const TableLoad& load) {
  side.put_record(load_record(table), encode_load(load));
  session_.commit_with(side, *session_.progress());
  loads_.at(table) = load;
}

}  // namespace fanlog
