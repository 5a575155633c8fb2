#include "sink/sqlite/writes/key_blocks.h"

#include <fmt/format.h>

#include <set>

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

void KeyBlocks::follow(const std::map<std::string, std::string>& sequences) {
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

// The next block is due when half of the newest is used.
std::vector<std::string> KeyBlocks::wanted() {
  if (sequences_.empty()) return {};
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
