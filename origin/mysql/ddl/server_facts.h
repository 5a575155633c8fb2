#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "origin/mysql/binlog/statement.h"

namespace fanlog::mysql_source {

// What the meaning of DDL depends on, and the binary log does not tell.
struct ServerFacts {
  struct CharacterSet {
    std::string default_collation;
    uint32_t most_bytes = 1;
  };

  bool is_mariadb = false;
  // As in a version comment.
  uint32_t version = 0;
  // The setting lower_case_table_names: 1 stores names in lower case, and 2 only compares them so.
  int lower_case_names = 0;
  std::string default_engine = "innodb";
  bool has_explicit_timestamp_defaults = true;
  bool is_system_zone_utc = false;
  // From 9.6 on, MySQL can log the rows that foreign keys change.
  bool logs_cascades = false;
  std::map<std::string, CharacterSet> charsets;
  std::map<uint32_t, std::string> collations;

  // It is empty if the id is not known.
  std::string collation_name(uint32_t id) const {
    const auto found = collations.find(id);
    return found == collations.end() ? "" : found->second;
  }

  // The most bytes that a character takes.
  uint32_t width_of(const std::string& charset) const {
    const auto found = charsets.find(charset);
    return found == charsets.end() ? 4 : found->second.most_bytes;
  }
};

// A statement with the server that ran it.
struct DdlContext {
  const Statement& statement;
  const ServerFacts& server;

  bool has_mode(uint64_t bits) const { return (statement.sql_mode & bits) != 0; }
};

}  // namespace fanlog::mysql_source
