#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "sink/sqlite/database.h"

namespace fanlog::sqlite {

// The blocks of the source's sequences that a sink has in hand, and the table _fanlog_keys, by which applications draw
// from them in one statement:
//
//   UPDATE _fanlog_keys SET key = next WHERE name = 'sale' RETURNING key
class KeyBlocks {
 public:
  KeyBlocks(Database& database, std::string sink) : database_(database), sink_(std::move(sink)) {}

  // Offers these names, each of which draws from the sequence with that definition key.
  void follow(const std::map<std::string, std::string>& sequences);
  void uninstall();

  // These work like those of LocalWrites.
  std::vector<std::string> wanted();
  void add(const std::string& sequence, int64_t first, int64_t last, int64_t increment);
  void forget();

 private:
  bool is_installed();
  void show_next_keys();

  Database& database_;
  std::string sink_;
  std::map<std::string, std::string> sequences_;
};

}  // namespace fanlog::sqlite
