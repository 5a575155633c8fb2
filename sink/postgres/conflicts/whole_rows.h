#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/postgres/write/layout.h"
#include "sink/sql/conflicts/conflict_log.h"

// Reads stored rows with all their columns, also those that users have added and the sink has not yet noticed.
namespace fanlog::pg {

// The row of the table `t` as one text. That costs a statement the same to start, however many columns there are.
constexpr const char* kWholeRow = "textin(record_out(t.*))";

// Splits such texts into columns. It must be used while the transaction that read them is open.
class WholeRowParser {
 public:
  // Both must outlive this object.
  WholeRowParser(Session& session, const Layout& layout) : session_(session), layout_(layout) {}

  // The first call asks the server for the names of the columns.
  sql::NamedRow parse(std::string_view record);

 private:
  Session& session_;
  const Layout& layout_;
  std::vector<std::string> names_;
};

// Gives, for each of `rows`, the stored rows that have its key, or without a key all its cells. It locks them.
std::vector<std::vector<sql::NamedRow>> find_whole_rows(Session& session, const Layout& layout,
                                                        const std::vector<Row>& rows);

// Keeps the rows of `live` that the rows of `staged` are about to change or remove.
void keep_rows_unlike(Session& session, const TableView& view, const Destination& live, const Destination& staged,
                      sql::ConflictLog& log);

}  // namespace fanlog::pg
