#include "sink/sqlite/writes/key_blocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr const char* kShowNextKeys = R"(
  UPDATE _fanlog_keys SET next = (SELECT next FROM _fanlog_key_blocks
                                  WHERE sink = _fanlog_keys.sink AND sequence = _fanlog_keys.sequence
                                  ORDER BY rowid LIMIT 1))";

// A sequence's blocks are used in the order in which they came, and a block goes with its last value.
constexpr const char* kCreateKeyTables = R"(
  CREATE TABLE _fanlog_keys (name TEXT PRIMARY KEY COLLATE NOCASE, key INTEGER, next INTEGER, sink TEXT, sequence TEXT);
  CREATE TABLE _fanlog_key_blocks (sink TEXT, sequence TEXT, next INTEGER, last INTEGER, increment INTEGER,
                                   half INTEGER);
  CREATE TRIGGER _fanlog_keys_check BEFORE UPDATE OF key ON _fanlog_keys BEGIN
    SELECT RAISE(ABORT, 'this copy has no keys left, and gets more once its sink reaches the source')
    WHERE OLD.next IS NULL;
    SELECT RAISE(ABORT, 'draw a key with SET key = next') WHERE NEW.key IS NOT OLD.next;
  END;
  CREATE TRIGGER _fanlog_keys_draw AFTER UPDATE OF key ON _fanlog_keys BEGIN
    DELETE FROM _fanlog_key_blocks WHERE sink = NEW.sink AND sequence = NEW.sequence AND next = NEW.key AND last = next;
    UPDATE _fanlog_key_blocks SET next = next + increment
    WHERE sink = NEW.sink AND sequence = NEW.sequence AND next = NEW.key;
    {} WHERE sink = NEW.sink AND sequence = NEW.sequence;
  END)";

}  // namespace

bool KeyBlocks::is_installed() {
  return database_.integer("SELECT 1 FROM sqlite_schema WHERE name = '_fanlog_keys'") != 0;
}

void KeyBlocks::show_next_keys() { database_.execute(kShowNextKeys); }

void KeyBlocks::follow(const std::map<std::string, std::string>& sequences, std::vector<KeyedTable> tables) {
  tables_ = std::move(tables);
  if (sequences == sequences_ && !sequences.empty()) return;
  sequences_ = sequences;
  if (!is_installed()) {
    if (sequences.empty()) return;
    database_.execute(fmt::format(fmt::runtime(kCreateKeyTables), kShowNextKeys));
  }
  database_.execute("DELETE FROM _fanlog_keys WHERE sink = " + quote_text(sink_));
  Statement insert(database_, "REPLACE INTO _fanlog_keys (name, sink, sequence) VALUES (?, ?, ?)");
  for (const auto& [name, sequence] : sequences) {
    insert.bind_text(1, name).bind_text(2, sink_).bind_text(3, sequence).run();
  }
  show_next_keys();
}

void KeyBlocks::uninstall() {
  if (!is_installed()) return;
  forget();
  database_.execute("DELETE FROM _fanlog_keys WHERE sink = " + quote_text(sink_));
  if (database_.integer("SELECT 1 FROM _fanlog_keys UNION ALL SELECT 1 FROM _fanlog_key_blocks") != 0) return;
  database_.execute("DROP TABLE _fanlog_keys; DROP TABLE _fanlog_key_blocks");
}

std::string KeyBlocks::blocks_of(const KeyedTable& table) const {
  return fmt::format("sink = {} AND sequence = {} AND increment > 0", quote_text(sink_), quote_text(table.sequence));
}

// Returns the statements that give up the keys up to the expression `last_key`.
std::string KeyBlocks::pass_keys(const KeyedTable& table, const std::string& last_key) const {
  return fmt::format(
      "UPDATE _fanlog_key_blocks SET next = next + (({1} - next) / increment + 1) * increment WHERE {0} AND next <= "
      "{1}; "
      "DELETE FROM _fanlog_key_blocks WHERE {0} AND next > last; {2};",
      blocks_of(table), last_key, kShowNextKeys);
}

// In a trigger that runs before the insert, a rowid that is left to SQLite reads as -1.
TriggerText KeyBlocks::guard_of(const KeyedTable& table) const {
  const std::string column = quote_name(table.column);
  const std::string rowid = fmt::format("(SELECT coalesce(max({}), 0) + 1 FROM {})", column, quote_name(table.name));
  const std::string refusal = fmt::format(
      "this row of {} would get a key that the source may give out too. Draw its {} with: UPDATE _fanlog_keys SET key "
      "= "
      "next WHERE name = {} RETURNING key",
      table.name, table.column, quote_text(table.name));
  return {"key", "BEFORE INSERT",
          fmt::format("WHEN NEW.{} = -1 BEGIN SELECT RAISE(ABORT, {}) WHERE NOT EXISTS (SELECT 1 FROM "
                      "_fanlog_key_blocks WHERE {} AND last >= {}); {} END",
                      column, quote_text(refusal), blocks_of(table), rowid, pass_keys(table, rowid))};
}

// The query gives no row if no key is taken. A sequence with gaps is left alone, as other rows have the keys in
// between.
std::string KeyBlocks::highest_taken_key(const KeyedTable& table) const {
  return fmt::format(
      "SELECT taken FROM (SELECT (SELECT max(stored.{0}) FROM {1} AS stored WHERE stored.{0} BETWEEN block.next AND "
      "block.last) AS taken FROM _fanlog_key_blocks AS block WHERE {2} AND increment = 1) WHERE taken NOT NULL ORDER "
      "BY "
      "taken DESC LIMIT 1",
      quote_name(table.column), quote_name(table.name), blocks_of(table));
}

void KeyBlocks::pass_taken_keys() {
  if (!std::exchange(has_taken_keys_, false)) return;
  for (const KeyedTable& table : tables_) {
    for (const std::string& key : database_.texts(highest_taken_key(table))) database_.execute(pass_keys(table, key));
  }
}

// The next block is due when half of the newest is used.
std::vector<std::string> KeyBlocks::wanted() {
  if (sequences_.empty()) return {};
  has_taken_keys_ = std::ranges::any_of(
      tables_, [&](const KeyedTable& table) { return !database_.texts(highest_taken_key(table)).empty(); });
  std::set<std::string> lacking;
  for (const auto& [name, sequence] : sequences_) lacking.insert(sequence);
  const std::string query =
      "SELECT sequence FROM _fanlog_key_blocks WHERE (last - next) / increment >= half AND sink = " + quote_text(sink_);
  for (const std::string& sequence : database_.texts(query)) lacking.erase(sequence);
  return {lacking.begin(), lacking.end()};
}

void KeyBlocks::add(const std::string& sequence, int64_t first, int64_t last, int64_t increment) {
  if (sequences_.empty()) return;
  Statement(database_, "INSERT INTO _fanlog_key_blocks VALUES (?1, ?2, ?3, ?4, ?5, (?4 - ?3) / ?5 / 2)")
      .bind_text(1, sink_)
      .bind_text(2, sequence)
      .bind_integer(3, first)
      .bind_integer(4, last)
      .bind_integer(5, increment)
      .run();
  show_next_keys();
}

void KeyBlocks::forget() {
  if (!is_installed()) return;
  database_.execute("DELETE FROM _fanlog_key_blocks WHERE sink = " + quote_text(sink_));
  show_next_keys();
}

}  // namespace fanlog::sqlite
