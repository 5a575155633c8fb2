#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "origin/mysql/binlog/rows.h"
#include "origin/mysql/catalog/catalog_keeper.h"

namespace fanlog::mysql_source {

// Writes the rows and statements of the binary log into the live lane's open transaction.
class ChangeWriter {
 public:
  ChangeWriter(LiveWriter& live, LogCatalog& catalog, Charsets& charsets)
      : live_(live), catalog_(catalog), charsets_(charsets) {}

  // Takes a table map, a rows event or a statement of the transaction that begins at `place`. Throws Unfollowable for a
  // statement that changes rows.
  void write(const LogEvent& event, const LogFormat& format, BinlogPlace place);
  // Has every table loaded again.
  void reload_all();

  // Call it whether the transaction commits or not.
  void end_transaction();

 private:
  struct MappedTable {
    // The table map's bytes. The server sends them again for each statement, and they are rarely new.
    std::string body;
    TableMap map;
    // What follows holds while the live lane has this generation.
    uint64_t generation = 0;
    TableBinding binding;
    std::optional<RowDecoder> decoder;
    // The cell of each generated column, paired with each cell that it is computed from.
    std::vector<std::pair<size_t, size_t>> computed_from;
  };

  void note_map(const LogEvent& event, const LogFormat& format);
  void bind(MappedTable& table);
  void write_rows(const LogEvent& event);
  // Returns why the rest of the rows cannot be written, or nothing.
  std::string route_rows(MappedTable& table, const RowsEvent& event);
  void make_decoder(MappedTable& table);
  void reload(const MappedTable& table, const std::string& reason);
  void write_statement(Statement statement);

  LiveWriter& live_;
  LogCatalog& catalog_;
  Charsets& charsets_;
  std::unordered_map<uint64_t, MappedTable> tables_;
  // The tables that the open transaction has told the sinks to load again.
  std::set<TableId> reloaded_;
};

}  // namespace fanlog::mysql_source
