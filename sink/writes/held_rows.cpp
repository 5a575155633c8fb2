#include "sink/writes/held_rows.h"

#include <algorithm>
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
  for_each_row(UINT64_MAX, [](const RowChange& row) {
    row.table.note_pending(row.key, row.head.id.number, row.after, row.head.is_continued);
  });
}

void HeldRows::save() {
  set_echoes_aside();
  for (auto& [id, table] : tables_) table.save(journal_);
  journal_.save();
}

std::set<TableId> HeldRows::set_views(const TableViews& views) {
  std::set<TableId> lost;
  if (views.differing_keys(views_).empty()) return lost;
  set_echoes_aside();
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
  while (true) {
    TakenCommits taken = session_.begin().local_writes()->take_commits(kTakenBytes);
    for (LocalCommit& commit : taken.commits) {
      note_commit(commit, on_key);
      log_.append(commit, views_);
    }
    if (!taken.commits.empty() && taken.commits.back().is_continued) continue;
    log_.end_appending();
    return taken.has_more;
  }
}

void HeldRows::note_commit(LocalCommit& commit, const KeyTest& on_key) {
  const uint64_t number = log_.newest().number + 1;
  for (LocalChange& change : commit.changes) {
    const TableViewPtr view = views_.get(change.table);
    HeldTable* table = can_hold_rows(view) ? &tables_.try_emplace(change.table, view).first->second : nullptr;
    if (view && (table == nullptr || change.columns != table->columns())) give_cells_of(*view, change);
    for (const std::string* row : {&change.before, &change.after}) {
      if (table == nullptr || row->empty()) continue;
      const std::string key = table->key_of(*row);
      table->note_pending(key, number, row == &change.after ? Row(*row) : Row(), commit.is_continued);
      if (on_key) on_key(*table, key);
    }
  }
}

void HeldRows::take_all(const KeyTest& on_key) {
  while (take_some(on_key)) {
  }
}

void HeldRows::for_each_row(uint64_t last, const RowVisitor& visit) {
  std::string translated_before;
  std::string translated_after;
  log_.for_each_change(last, [&](const Proposal& head, const StoredChange& change) {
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
    if (key == new_key) return visit({*table, key, head, change.is_derived, before, after});
    visit({*table, key, head, change.is_derived, before, {}});
    visit({*table, new_key, head, change.is_derived, {}, after});
  });
}

void HeldRows::settle(const ProposalId& id) {
  for_each_row(id.number,
               [](const RowChange& row) { row.table.settle(row.key, row.head.id.number, row.before, row.after); });
  log_.settle(id);
}

void HeldRows::set_echoes_aside() {
  if (std::ranges::none_of(tables_, [](const auto& table) { return table.second.has_echoes(); })) return;
  for_each_row(UINT64_MAX, [](const RowChange& row) {
    if (row.table.is_echoed_as(row.key, row.after)) row.table.set_aside(row.key, version_of(row.after, row.before));
  });
}

RowVersions HeldRows::source_versions(HeldTable& table) {
  set_echoes_aside();
  RowVersions versions;
  for (const auto& [key, kept] : table.aside()) versions.emplace(key, kept.version);
  if (!table.has_pending_rows()) return versions;
  for_each_row(UINT64_MAX, [&](const RowChange& row) {
    if (&row.table == &table && !versions.contains(row.key))
      versions.emplace(row.key, version_of(row.before, row.after));
  });
  return versions;
}

RowVersions HeldRows::local_versions(HeldTable& table) {
  RowVersions versions;
  if (!table.has_pending_rows()) return versions;
  for_each_row(UINT64_MAX, [&](const RowChange& row) {
    if (&row.table == &table) versions[row.key] = version_of(row.after, row.before);
  });
  return versions;
}

std::map<std::string, MergedRow> HeldRows::merged_rows(HeldTable& table, const std::set<std::string>& keys) {
  std::map<std::string, MergedRow> merged;
  for (const std::string& key : keys) {
    const RowVersion& source = table.aside().at(key).version;
    merged[key].row = source.exists ? source.row : std::string();
  }
  for_each_row(UINT64_MAX, [&](const RowChange& row) {
    const auto found = &row.table == &table ? merged.find(row.key) : merged.end();
    if (found != merged.end()) found->second.add(table.view(), row.before, row.after, row.is_derived);
  });
  return merged;
}

}  // namespace fanlog
