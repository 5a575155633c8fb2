#include "sink/writes/row_merger.h"

#include <algorithm>
#include <map>
#include <vector>

#include "sink/target/row_text.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

// Any other row may have been inserted since the locks were taken, and has only local values anyway.
RowVersions updated_rows(const std::map<std::string, MergedRow>& merged) {
  RowVersions versions;
  for (const auto& [key, one] : merged) {
    if (one.is_only_updated) versions.emplace(key, RowVersion{one.row});
  }
  return versions;
}

std::string spell_version(const TableView& view, const RowVersion& version) {
  if (!version.exists) return "no such row";
  std::vector<std::string> parts;
  ByteReader cells(version.row);
  for (const TableView::Kept& kept : view.cells) {
    const Cell cell = take_cell(cells);
    parts.push_back(kept.column->name + '=' + (cell.is_null() ? "NULL" : quote_text(cell.bytes)));
  }
  return join(parts, ", ");
}

}  // namespace

RowMerger::RowMerger(TargetSession& session, HeldRows& held, HeldTable& table)
    : held_(held), table_(table), placer_(session, held, table) {
  for (const auto& [key, kept] : table.aside()) {
    if (table.is_pending(key)) keys_.insert(key);
  }
  placer_.lock_aside_rows(keys_);
}

bool RowMerger::merge() {
  held_.take_all();
  const std::map<std::string, MergedRow> merged = held_.merged_rows(table_, keys_);
  return placer_.update_pending_rows(updated_rows(merged)).empty() &&
         std::ranges::none_of(merged, [](const auto& one) { return one.second.hides_count; });
}

void RowMerger::merge_for_good() {
  const std::map<std::string, MergedRow> merged = held_.merged_rows(table_, keys_);
  const std::set<std::string> refused = placer_.update_pending_rows(updated_rows(merged));
  std::set<std::string> lost = table_.due();
  for (const auto& [key, one] : merged) {
    if (one.hides_change || refused.contains(key)) lost.insert(key);
  }
  for (const std::string& key : lost) {
    const RowVersion& version = table_.aside().at(key).version;
    log::error("a local write stands over a change of the former source in {} {}. That source had {}",
               view().table().name.text(), describe_key(view(), version.row), spell_version(view(), version));
  }
}

}  // namespace fanlog
