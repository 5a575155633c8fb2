#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sink/sqlite/database.h"
#include "sink/sqlite/writes/capture_triggers.h"

namespace fanlog::sqlite {

// The blocks of the source's sequences that a sink has in hand, and the table _fanlog_keys, by which applications draw
// from them in one statement:
//
//   UPDATE _fanlog_keys SET key = next WHERE name = 'sale' RETURNING key
class KeyBlocks {
 public:
  // A table whose key is its rowid, and is fed by a sequence.
  struct KeyedTable {
    std::string name;
    std::string column;
    std::string sequence;
  };

  KeyBlocks(Database& database, std::string sink) : database_(database), sink_(std::move(sink)) {}

  // Offers these names, each of which draws from the sequence with that definition key.
  void follow(const std::map<std::string, std::string>& sequences, std::vector<KeyedTable> tables);
  void uninstall();

  // Returns the trigger for rows that leave their key to SQLite. It refuses one whose key the source may give out too.
  TriggerText guard_of(const KeyedTable& table) const;
  // A rollback gives a key back, so one that some row has already would be drawn for ever. The first of these says
  // whether `wanted` has seen such a key in hand, and the second, which needs a transaction, moves the blocks past all.
  bool has_taken_keys() const { return has_taken_keys_; }
  void pass_taken_keys();

  // These work like those of LocalWrites.
  std::vector<std::string> wanted();
  void add(const std::string& sequence, int64_t first, int64_t last, int64_t increment);
  void forget();

 private:
  bool is_installed();
  void show_next_keys();
  std::string blocks_of(const KeyedTable& table) const;
  std::string highest_taken_key(const KeyedTable& table) const;
  std::string pass_keys(const KeyedTable& table, const std::string& last_key) const;

  Database& database_;
  std::string sink_;
  std::map<std::string, std::string> sequences_;
  std::vector<KeyedTable> tables_;
  bool has_taken_keys_ = false;
};

}  // namespace fanlog::sqlite
