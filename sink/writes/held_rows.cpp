#include "sink/writes/held_rows.h"

#include <utility>

namespace fanlog {
namespace {

constexpr size_t kTakenBytes = size_t{2} << 20U;

bool can_hold_rows(const TableViewPtr& view) { return view && view->table().holds_rows && !view->key.empty(); }

void give_cells_of(const TableView& view, LocalChange& change) {
  for (std::string* row : {&change.before, &change.after, &change.proposed_before, &change.proposed_after}) {
    *row = translate_row(*row, change.columns, view);
  }
}

RowVersion version_of(Row row, Row other) { return {std::string(row.empty() ? other : row), !row.empty()}; }

}  // namespace

void HeldRows::read(const TableViews& views) {
  views_ = views;
  log_.read();
  find_tables();
  journal_.for_each(JournalPart::AsideRow, [&](JournalEntry& entry) {
    const TableId id = HeldTable::table_of(entry);
    if (const TableViewPtr view = views_.get(id); can_hold_rows(view)) {
      tables_.try_emplace(id, view).first->second.read(entry);
    }
  });
}

void HeldRows::find_tables() {
  for (const auto& [id, view] : views_) {
    if (view->is_written && can_hold_rows(view)) tables_.try_emplace(id, view);
  }
  for_each_row(UINT64_MAX, [](HeldTable& table, const std::string& key, uint64_t number, Row, Row) {
    table.note_pending(key, number);
  });
}

void HeldRows::save() {
  for (auto& [id, table] : tables_) table.save(journal_);
  journal_.save();
}

std::set<TableId> HeldRows::set_views(const TableViews& views) {
  std::set<TableId> lost;
  if (views.differing_keys(views_).empty()) return lost;
  views_ = views;
  for (auto& [id, old] : std::exchange(tables_, {})) {
    const TableViewPtr view = views_.get(id);
    if (can_hold_rows(view) && key_identity(*view) == old.key_identity()) {
      for (const auto& [key, kept] : old.aside()) {
        HeldTable& table = tables_.try_emplace(id, view).first->second;
        RowVersion version{translate_row(kept.version.row, old.columns(), *view), kept.version.exists};
        const std::string new_key = table.key_of(version.row);
        table.set_aside(new_key, std::move(version), kept.is_pinned);
      }
    } else if (view && old.holds_any()) {
      lost.insert(id);
    }
    old.drop_all_aside();
    old.save(journal_);
  }
  find_tables();
  return lost;
}

HeldTable* HeldRows::find(TableId table) {
  const auto found = tables_.find(table);
  return found == tables_.end() ? nullptr : &found->second;
}

bool HeldRows::take_some(const KeyTest& on_key) {
  TakenCommits taken = session_.begin().local_writes()->take_commits(kTakenBytes);
  std::erase_if(taken.commits, [](const LocalCommit& commit) { return commit.changes.empty(); });
  uint64_t number = log_.newest().number;
  for (LocalCommit& commit : taken.commits) {
    ++number;
    for (LocalChange& change : commit.changes) {
      const TableViewPtr view = views_.get(change.table);
      HeldTable* table = can_hold_rows(view) ? &tables_.try_emplace(change.table, view).first->second : nullptr;
      if (view && (table == nullptr || change.columns != table->columns())) give_cells_of(*view, change);
      for (const std::string* row : {&change.before, &change.after}) {
        if (table == nullptr || row->empty()) continue;
        const std::string key = table->key_of(*row);
        table->note_pending(key, number);
        if (on_key) on_key(*table, key);
      }
    }
  }
  log_.append(taken.commits, views_);
  return taken.has_more;
}

void HeldRows::take_all(const KeyTest& on_key) {
  while (take_some(on_key)) {
  }
}

void HeldRows::for_each_row(uint64_t last, const RowVisitor& visit) {
  std::string translated_before;
  std::string translated_after;
  log_.for_each_change(last, [&](uint64_t number, const StoredChange& change) {
    const StoredLayout& layout = *change.layout;
    HeldTable* table = find(layout.names.table);
    if (table == nullptr) {
      const TableViewPtr view = views_.get(layout.names.table);
      if (!can_hold_rows(view)) return;
      table = &tables_.try_emplace(view->id(), view).first->second;
    }
    // The table was loaded again when it got another key, so the change is no longer in its rows.
    if (layout.key != table->key_identity()) return;
    Row before = change.before;
    Row after = change.after;
    if (layout.names.columns != table->columns()) {
      before = translated_before = translate_row(before, layout.names.columns, table->view());
      after = translated_after = translate_row(after, layout.names.columns, table->view());
    }
    const std::string key = table->key_of(before.empty() ? after : before);
    const std::string new_key = before.empty() || after.empty() ? key : table->key_of(after);
    if (key == new_key) return visit(*table, key, number, before, after);
    visit(*table, key, number, before, {});
    visit(*table, new_key, number, {}, after);
  });
}

void HeldRows::settle(const ProposalId& id) {
  for_each_row(id.number, [](HeldTable& table, const std::string& key, uint64_t number, Row before, Row after) {
    table.settle(key, number, before, after);
  });
  log_.settle(id);
}

RowVersions HeldRows::source_versions(HeldTable& table) {
  RowVersions versions;
  for (const auto& [key, kept] : table.aside()) versions.emplace(key, kept.version);
  if (!table.has_pending_rows()) return versions;
  for_each_row(UINT64_MAX, [&](HeldTable& other, const std::string& key, uint64_t, Row before, Row after) {
    if (&other == &table && !versions.contains(key)) versions.emplace(key, version_of(before, after));
  });
  return versions;
}

RowVersions HeldRows::local_versions(HeldTable& table) {
  RowVersions versions;
  if (!table.has_pending_rows()) return versions;
  for_each_row(UINT64_MAX, [&](HeldTable& other, const std::string& key, uint64_t, Row before, Row after) {
    if (&other == &table) versions[key] = version_of(after, before);
  });
  return versions;
}

}  // namespace fanlog
