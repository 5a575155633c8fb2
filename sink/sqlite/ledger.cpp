#include "sink/sqlite/ledger.h"

#include <utility>

#include "support/bytes.h"
#include "support/error.h"
#include "support/formats.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

// Of the three tables, and of the `description` that `encode` writes.

constexpr const char* kCreateTables = R"(
  CREATE TABLE _fanlog_version (format INTEGER NOT NULL);
  CREATE TABLE _fanlog_records (sink TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (sink, key));
  CREATE TABLE _fanlog_tables (sink TEXT, id INTEGER, name TEXT NOT NULL, released INTEGER NOT NULL,
                               description BLOB NOT NULL, PRIMARY KEY (sink, id));
)";

void put_ids(std::string& out, const std::vector<ColumnId>& ids) {
  put_varint(out, ids.size());
  for (const ColumnId id : ids) put_varint(out, id);
}

std::vector<ColumnId> take_ids(ByteReader& in) {
  std::vector<ColumnId> ids;
  for (uint64_t left = in.varint(); left > 0; --left) ids.push_back(static_cast<ColumnId>(in.varint()));
  return ids;
}

void put_layout(std::string& out, const Layout& layout) {
  put_sized(out, layout.name);
  put_varint(out, layout.columns.size());
  for (const StoredColumn& column : layout.columns) {
    put_varint(out, column.id);
    put_sized(out, column.name);
    put_varint(out, static_cast<uint64_t>(column.kind));
    put_sized(out, column.text_form);
  }
  put_ids(out, layout.key);
}

Layout take_layout(ByteReader& in) {
  Layout layout{std::string(in.sized())};
  for (uint64_t left = in.varint(); left > 0; --left) {
    layout.columns.push_back({static_cast<ColumnId>(in.varint()), std::string(in.sized()),
                              static_cast<ValueKind>(in.varint()), std::string(in.sized())});
  }
  layout.key = take_ids(in);
  return layout;
}

std::string encode(const Built& built) {
  std::string out;
  put_layout(out, built.live);
  put_varint(out, built.staging ? 1 : 0);
  if (built.staging) put_layout(out, *built.staging);
  put_ids(out, built.omitted);
  put_varint(out, built.indexes.size());
  for (const std::string& index : built.indexes) put_sized(out, index);
  put_sized(out, built.view_query);
  return out;
}

Built decode(std::string_view description, bool released) {
  ByteReader in(description);
  Built built{.live = take_layout(in), .released = released};
  if (in.varint() != 0) built.staging = take_layout(in);
  built.omitted = take_ids(in);
  for (uint64_t left = in.varint(); left > 0; --left) built.indexes.emplace(in.sized());
  built.view_query = in.sized();
  return built;
}

}  // namespace

bool Ledger::is_installed(Database& database) {
  if (database.integer("SELECT 1 FROM sqlite_schema WHERE name = '_fanlog_version'") == 0) return false;
  const int64_t format = database.integer("SELECT format FROM _fanlog_version");
  if (format != kTargetFormat) {
    throw Error("Fanlog's tables in {} have format {}, and this release reads format {}; upgrade Fanlog",
                database.path(), format, kTargetFormat);
  }
  return true;
}

Ledger::Ledger(Database& database, std::string sink) : database_(database), sink_(std::move(sink)) {
  if (!is_installed(database_)) {
    database_.begin();
    if (!is_installed(database_)) {
      database_.execute(fmt::format("{} INSERT INTO _fanlog_version VALUES ({})", kCreateTables, kTargetFormat));
    }
    database_.execute("COMMIT");
  }
  // The row of id 0, which no table has, says that the sink uses the file.
  const std::string where = " FROM _fanlog_tables WHERE sink = " + quote_text(sink_);
  if (database_.integer("SELECT 1" + where + " AND id = 0") == 0) {
    database_.execute(fmt::format("INSERT INTO _fanlog_tables VALUES ({}, 0, '', 1, x'')", quote_text(sink_)));
  }
  for (Statement query(database_, "SELECT id, description, released" + where + " AND id <> 0"); query.next();) {
    tables_[static_cast<TableId>(query.integer(0))] = decode(query.blob(1), query.integer(2) != 0);
  }
  put_record_ = Statement(database_,
                          "INSERT INTO _fanlog_records VALUES (?1, ?2, ?3) "
                          "ON CONFLICT (sink, key) DO UPDATE SET value = ?3");
  replace_record_ =
      Statement(database_, "UPDATE _fanlog_records SET value = ?3 WHERE sink = ?1 AND key = ?2 AND value = ?4");
}

std::map<std::string, std::string> Ledger::records() {
  std::map<std::string, std::string> result;
  Statement query(database_, "SELECT key, value FROM _fanlog_records WHERE sink = ?");
  for (query.bind_text(1, sink_); query.next();) result[query.text(0)] = query.blob(1);
  return result;
}

void Ledger::put_record(const std::string& key, const std::optional<std::string>& value) {
  if (value) {
    put_record_.bind_text(1, sink_).bind_text(2, key).bind_blob(3, *value).run();
  } else {
    Statement(database_, "DELETE FROM _fanlog_records WHERE sink = ? AND key = ?")
        .bind_text(1, sink_)
        .bind_text(2, key)
        .run();
  }
}

bool Ledger::replace_record(const std::string& key, const std::optional<std::string>& former,
                            const std::string& value) {
  const auto writes = [&](Statement& statement) {
    return statement.bind_text(1, sink_).bind_text(2, key).bind_blob(3, value).run() == 1;
  };
  if (former) return writes(replace_record_.bind_blob(4, *former));
  Statement insert(database_, "INSERT INTO _fanlog_records VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING");
  return writes(insert);
}

const Built* Ledger::find(TableId id) const {
  const auto found = tables_.find(id);
  return found == tables_.end() ? nullptr : &found->second;
}

void Ledger::put(TableId id, const Built& built) {
  FANLOG_ASSERT(id != 0);
  if (const Built* known = find(id); known != nullptr && *known == built) return;
  const std::string description = encode(built);
  Statement(database_, "REPLACE INTO _fanlog_tables VALUES (?, ?, ?, ?, ?)")
      .bind_text(1, sink_)
      .bind_integer(2, static_cast<int64_t>(id))
      .bind_text(3, built.live.name)
      .bind_integer(4, built.released ? 1 : 0)
      .bind_blob(5, description)
      .run();
  tables_[id] = built;
}

void Ledger::erase(TableId id) {
  Statement(database_, "DELETE FROM _fanlog_tables WHERE sink = ? AND id = ?")
      .bind_text(1, sink_)
      .bind_integer(2, static_cast<int64_t>(id))
      .run();
  tables_.erase(id);
}

std::map<std::string, std::string> Ledger::others_tables() {
  std::map<std::string, std::string> owners;
  // Unlike `<>`, the two ranges use the key, and so pass over this sink's own rows.
  Statement query(database_, "SELECT name, sink FROM _fanlog_tables WHERE (sink < ?1 OR sink > ?1) AND NOT released");
  for (query.bind_text(1, sink_); query.next();) owners[folded(query.text(0))] = query.text(1);
  return owners;
}

std::string Ledger::own_name(std::string_view purpose, TableId id) const {
  return fmt::format("{}{}_{:08x}_{}", kOwnPrefix, purpose, sink_id(sink_), id);
}

void Ledger::uninstall() {
  database_.execute(fmt::format(
      "DELETE FROM _fanlog_records WHERE sink = {0}; DELETE FROM _fanlog_tables WHERE sink = {0}", quote_text(sink_)));
  tables_.clear();
  if (database_.integer("SELECT 1 FROM _fanlog_tables") != 0) return;
  database_.execute("DROP TABLE _fanlog_records; DROP TABLE _fanlog_tables; DROP TABLE _fanlog_version");
}

}  // namespace fanlog::sqlite
