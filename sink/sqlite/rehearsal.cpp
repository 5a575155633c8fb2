#include "sink/sqlite/rehearsal.h"

#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "sink/sql/ddl/reshaper.h"
#include "sink/sqlite/own_tables.h"
#include "sink/sqlite/schema_editor.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// Stands in for the sink's own tables in a file that has none, as making those would commit.
class DiscardingStore final : public sql::LedgerStore {
 public:
  std::vector<Entry> read_entries() override { return {}; }
  void put_entry(const Entry& /*entry*/) override {}
  void erase_entry(TableId /*table*/) override {}
  std::map<std::string, std::string> others_tables() override { return {}; }
};

bool has_rows_of(Database& database, std::string_view own_table, const std::string& sink) {
  return OwnTables::is_installed(database) &&
         database.integer(fmt::format("SELECT 1 FROM {} WHERE sink = {}", own_table, quote_text(sink))) != 0;
}

void try_shape(Database& database, sql::LedgerStore& store, const std::string& sink, const ExpectedLoad& load) {
  sql::Ledger ledger(store, sink);
  SchemaEditor editor(database);
  sql::Reshaper reshaper(editor, ledger);
  const ShapeContext context = load.context();
  reshaper.reshape(load.shape, context, reshaper.find_scope(load.shape, context));
}

}  // namespace

// Closing the database rolls the transaction back.
Rehearsal rehearse(const std::string& path, const std::string& sink, const ExpectedLoad& load) {
  Rehearsal rehearsal;
  for (const std::string& beside : {path + "-wal", path + "-shm"}) {
    if (::access(beside.c_str(), R_OK | W_OK) == 0 || errno == ENOENT) continue;
    rehearsal.obstacles.push_back(fmt::format("cannot change {}; let this user read and write it", beside));
  }
  if (!rehearsal.obstacles.empty()) return rehearsal;
  Database database(std::filesystem::exists(path) ? path : ":memory:", Database::Mode::Existing, [] { return false; });
  if (has_rows_of(database, "_fanlog_records", sink)) return rehearsal;
  database.begin();
  // A sink that runs may have joined while this waited for the lock.
  if (has_rows_of(database, "_fanlog_records", sink)) return rehearsal;
  rehearsal.is_first_load = true;
  if (OwnTables::is_installed(database)) {
    OwnTables store(database, sink);
    try_shape(database, store, sink, load);
  } else {
    DiscardingStore store;
    try_shape(database, store, sink, load);
  }
  return rehearsal;
}

bool knows_sink(const std::string& path, const std::string& sink) {
  if (!std::filesystem::exists(path)) return false;
  Database database(path, Database::Mode::Existing, [] { return false; });
  return has_rows_of(database, "_fanlog_tables", sink);
}

}  // namespace fanlog::sqlite
