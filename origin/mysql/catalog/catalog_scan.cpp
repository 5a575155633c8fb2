#include "origin/mysql/catalog/catalog_scan.h"

#include <algorithm>

#include "origin/stream/live_writer.h"
#include "scheme/binlog_position.h"

namespace fanlog::mysql_source {

CatalogScan::CatalogScan(SourceDialect dialect, std::shared_ptr<const ServerFacts> server, SchemaCache schemas,
                         DdlJournal& journal)
    : dialect_(std::move(dialect)),
      server_(std::move(server)),
      scope_{dialect_.default_schema, server_->lower_case_names},
      schemas_(std::move(schemas)),
      journal_(journal) {}

void CatalogScan::read(mysql::Connection& connection, const StreamScheme& scheme, bool is_whole, const Stamps& stamps) {
  const DdlJournal::Contents journal = journal_.contents();
  tick_ = journal.tick;
  is_whole_ = is_whole || journal.lost_at != 0;
  TableNames asked;
  for (const auto& [key, entry] : journal.entries) asked.emplace(key, entry.name);
  for (const TableId id : scheme.stale) {
    if (const Table* table = scheme.catalog.table(id)) asked.emplace(scope_.key(table->name), table->name);
  }
  if (!is_whole_ && asked.empty()) return;
  listing_ = list_tables(connection, scope_);
  std::vector<TableName> names;
  for (const auto& [key, name] : choose_tables(scheme, asked)) {
    if (!name.name.empty()) names.push_back(name);
  }
  reading_ = show_tables(connection, names, *server_);
  std::erase_if(reading_.shown, [&](const ShownTable& each) {
    const std::string key = scope_.key(each.name);
    const size_t stamp = stamps_[key] =
        each.table ? std::hash<std::string>()(mysql::encode_native_table(*each.table)) : 0;
    const auto earlier = stamps.find(key);
    return stamp != 0 && earlier != stamps.end() && earlier->second == stamp && !asked.contains(key) &&
           !scheme.is_catalog_stale;
  });
}

// The list takes no lock, so it may lack a table that is just being made. Only SHOW CREATE TABLE can say that one is
// gone.
TableNames CatalogScan::choose_tables(const StreamScheme& scheme, const TableNames& asked) {
  TableNames chosen;
  for (const auto& [key, name] : listing_->tables) {
    if (is_whole_ || asked.contains(key)) chosen.emplace(key, name);
  }
  chosen.insert(asked.begin(), asked.end());
  for (const auto& [key, table] : schemas_.of(scheme.catalog, scope_).by_name) {
    if (!listing_->tables.contains(key)) chosen.emplace(key, table->name);
  }
  return chosen;
}

bool CatalogScan::is_outdated(const TableName& name, const DdlJournal::Contents& journal) const {
  const auto entry = journal.entries.find(scope_.key(name));
  return journal.lost_at > tick_ || (entry != journal.entries.end() && entry->second.changed_at > tick_);
}

std::vector<ShownTable> CatalogScan::take_current(const DdlJournal::Contents& journal, const Schema& schema) {
  const auto is_unknown = [&](const TableName& name) { return !schema.by_name.contains(scope_.key(name)); };
  const auto is_late = [&](const TableName& name) {
    return is_outdated(name, journal) || is_outdated({name.schema, ""}, journal);
  };
  // A shadow is told by the table that it serves, so a name that may be a shadow's waits for the others.
  const auto is_missing = [&](const TableName& name) { return is_unknown(name) && !name.name.starts_with('_'); };
  const bool lacks_table = std::ranges::any_of(reading_.locked, is_missing) ||
                           std::ranges::any_of(reading_.shown, [&](const ShownTable& each) {
                             return each.table && is_missing(each.name) && is_late(each.name);
                           });
  std::vector<ShownTable> current;
  for (ShownTable& each : reading_.shown) {
    const std::string key = scope_.key(each.name);
    if (is_late(each.name) || (lacks_table && is_unknown(each.name) && each.name.name.starts_with('_'))) {
      stamps_[key] = 0;
      journal_.ask(key, each.name, is_unknown(each.name) && each.table && !is_outdated(each.name, journal));
      continue;
    }
    journal_.settle(key, tick_, each.table.has_value());
    settled_.insert(key);
    current.push_back(std::move(each));
  }
  for (const TableName& name : reading_.locked) journal_.ask(scope_.key(name), name, is_unknown(name));
  // Asking again would not help. A load of such a table fails, and says why.
  for (const auto& [name, reason] : reading_.refused) {
    journal_.settle(scope_.key(name), tick_, true);
    settled_.insert(scope_.key(name));
  }
  return current;
}

void CatalogScan::place_databases(const DdlJournal::Contents& journal, SchemaEdit& edit) {
  std::map<std::string, std::string> collations = listing_->databases;
  for (const auto& [name, collation] : edit.before().databases) collations.try_emplace(name);
  for (const auto& [key, entry] : journal.entries) {
    if (entry.name.name.empty()) collations.try_emplace(entry.name.schema);
  }
  for (const auto& [name, collation] : collations) {
    if (is_outdated({name, ""}, journal)) continue;
    edit.set_database(name, collation);
    journal_.settle(scope_.key({name, ""}), tick_, true);
  }
}

void CatalogScan::place(LiveWriter& live) {
  try {
    announce(live);
  } catch (const Error&) {
    has_ended_ = true;
    throw;
  }
  has_ended_ = is_placed_ = true;
}

void CatalogScan::announce(LiveWriter& live) {
  const StreamScheme& scheme = live.scheme();
  const DdlJournal::Contents journal = journal_.contents();
  // The first tables' ids follow from their names alone, so that a new stream finds a target's tables under their ids.
  const uint64_t salt =
      scheme.catalog.tables().empty() ? 0 : transaction_at(place_in(live.lane().source_position())).value();
  SchemaEdit edit(schemas_.of(scheme.catalog, scope_), scope_, salt);
  if (listing_) place_databases(journal, edit);
  reconcile(take_current(journal, edit.before()), edit);
  if (is_whole_) journal_.settle_listing(tick_);

  std::set<TableId> still_stale;
  for (const TableId id : scheme.stale) {
    const NativeTablePtr table = edit.schema().by_id.get(id);
    if (!table || settled_.contains(scope_.key(table->name))) continue;
    still_stale.insert(id);
    journal_.ask(scope_.key(table->name), table->name, true);
  }
  unsettled_ = journal_.contents().entries;
  const bool is_complete = is_whole_ && journal.lost_at <= tick_ &&
                           std::ranges::none_of(unsettled_, [](const auto& entry) { return entry.second.is_needed; });
  is_incomplete_ = scheme.is_catalog_stale && !is_complete;
  SchemeChange event =
      scheme.after_reading(catalog_change_of(edit, scheme.catalog, dialect_, *server_), still_stale, is_complete);
  // A statement or a table map makes single tables stale, and leaves the catalog as a whole fresh.
  if (!scheme.is_catalog_stale && scheme.stale != still_stale) {
    event.marks_catalog_fresh = true;
    event.stale.assign(still_stale.begin(), still_stale.end());
  }
  log_reloads(edit);
  if (!event.change.empty() || event.marks_catalog_fresh) live.announce(event);
}

}  // namespace fanlog::mysql_source
