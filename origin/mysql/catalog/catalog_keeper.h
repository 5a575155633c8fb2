#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "origin/mysql/binlog/statement.h"
#include "origin/mysql/binlog/table_map.h"
#include "origin/mysql/values/format.h"
#include "origin/source.h"

namespace fanlog::mysql {
class Connection;
}

namespace fanlog::mysql_source {

class SourceServer;

// How the rows that follow a table map enter the stream.
struct TableBinding {
  // If this is 0, the rows are passed over: the table is not replicated, not known yet, or stale.
  TableId table = 0;
  // For each sent column of the table, in order: its index in the map's columns, and its format.
  std::vector<size_t> logged_columns;
  std::vector<ValueFormat> formats;
  // Whether all its changes go to `LogCatalog::route` in place of its router, which may have no routes. It can be set
  // where `table` is 0: capture then calls `LogCatalog::pass_over` for each event of updates or deletes with checks on.
  bool has_cascades = false;
};

// What the binary log does to the stream's definitions. It belongs to the capture thread and to one of its sessions.
// Every call comes within an open transaction of `live`, and may put events into it. All its state is that of `live`,
// so a commit or a rollback needs no call.
class LogCatalog {
 public:
  enum class Effect : uint8_t {
    Followed,
    // It is DML in statement format, at which capture halts.
    ChangesRows,
  };

  virtual ~LogCatalog() = default;

  // Takes any statement but those that begin, end or undo a transaction. It routes a TRUNCATE itself.
  virtual Effect apply_statement(const Statement& statement, LiveWriter& live) = 0;
  // Checks a table map against the table's definition, and marks the table as stale if they differ. Capture keeps the
  // result for as long as the map and `live.generation()` stay the same.
  virtual TableBinding bind(const TableMap& map, LiveWriter& live) = 0;
  // Routes a change of a table that `has_cascades`, and then the changes that foreign keys made of it. It takes
  // inserts too. Cells that the log lacks are unchanged.
  virtual void route(TableId table, Operation operation, const std::vector<Cell>& before,
                     const std::vector<Cell>& after, bool checks_foreign_keys, LiveWriter& live) = 0;
  // Called in place of `route` when changes of `parent` could not be read, and the table loads again.
  virtual void lose_cascades(TableId parent, LiveWriter& live) = 0;
  virtual void pass_over(const TableMap& map, Operation operation, LiveWriter& live) = 0;
};

// Keeps the stream's definitions equal to the source's. There is one for a Source, and any thread may call it.
class CatalogKeeper {
 public:
  virtual ~CatalogKeeper() = default;

  // `connect` on the server works by the time that this is called.
  virtual std::unique_ptr<LogCatalog> follow_log(const OriginContext& origin, std::stop_token stop) = 0;
  virtual std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) = 0;
  // See `ReadSession::require_current_definition`. `connection` has the read's snapshot open.
  virtual void require_current_definition(const OriginContext& origin, mysql::Connection& connection,
                                          TableId table) = 0;
};

// `server` outlives the result.
std::unique_ptr<CatalogKeeper> make_catalog_keeper(SourceServer& server);

// The format of each sent column of a table's definition.
std::vector<ValueFormat> formats_of(const Definition& definition);

// These two are for `SourceTraits`. Either may be empty.
ChangeText catalog_change_text();
NativeMasker catalog_masker();

}  // namespace fanlog::mysql_source
