#pragma once

#include <map>
#include <string>
#include <vector>

#include "origin/writes/write_session.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Whether the schema fanlog has a table of this name.
bool has_table(pg::Connection& source, const std::string& name);

// One origin's rows in the tables of objects.sql. WriteSession has the contracts of the calls that share its names.
class WriteTables {
 public:
  WriteTables(pg::Connection& source, std::string slot) : source_(source), slot_(std::move(slot)) {}

  LedgerRecords read_records(std::span<const std::string> keys);
  LedgerRecords scan_records(const std::string& from, const std::string& to, size_t most);
  void write_records(const LedgerRecords& records);

  std::map<std::string, uint64_t> count_refused();
  void trim_overwritten(const std::string& sink, std::chrono::seconds most_age, uint64_t most_bytes);
  uint64_t keep_refused(const RefusedWrite& refused);
  void keep_refused_piece(uint64_t id, uint64_t index, const Proposal& piece);
  std::map<uint64_t, std::string> list_refused(uint64_t after, size_t most, bool with_overwritten);
  std::optional<Proposal> read_refused_piece(uint64_t id, uint64_t index);
  void forget_refused(std::span<const uint64_t> ids);

  // These two need no transaction, and do not mind if the tables are missing.
  RefusedWritePage read_refused_page(const std::vector<std::string>& sinks, uint64_t after);
  uint64_t total_refused();

 private:
  std::string storable(const std::string& text);

  pg::Connection& source_;
  const std::string slot_;
};

}  // namespace fanlog::pg_source
