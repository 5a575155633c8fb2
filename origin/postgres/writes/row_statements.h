#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>

#include "origin/writes/write_session.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// Spells the statements for one table's rows, under the names that the source has now. The stream's definition may be
// older, so columns are found by their numbers. Each parameter is a text[] of one column's values.
//
// They run under the application's search_path, on which its triggers may rely. So they qualify each function that a
// closer match in another schema could stand in for.
class RowStatements {
 public:
  // `columns` is the result of fanlog.write_columns().
  RowStatements(std::string name, const pg::Result& columns);

  // Gives a row for each key, whose first column is NULL if there is none. With `locks`, it gives only the first few if
  // it has taken `time_limit`.
  std::string read(const RowsToRead& wanted, std::chrono::milliseconds time_limit) const;
  // The parameters are the key's columns, unless it inserts, and then the columns to set.
  std::string write(const RowsToWrite& change) const;
  // Takes two texts.
  std::string compare(const Table& table, const Column& column) const;

 private:
  struct Field {
    std::string name;
    // A cast to a domain or a length would cut a value short, whereas storing it raises an error.
    std::string base_type;
    std::string stored_type;
    std::string equals;
    std::string collation;
  };

  // Throws WriteDelayed if the source has dropped it, as the stream will soon say so.
  const Field& field(const Table& table, ColumnId id) const;
  std::string matches_key(const Table& table, std::span<const ColumnId> key) const;

  std::string name_;
  std::map<uint64_t, Field> fields_;
  // An update that changes nothing must still name a column.
  std::string quiet_column_;
};

// Adds an array for each of the rows' `width` cells.
void add_arrays(pg::Parameters& parameters, std::span<const Row> rows, size_t width);

}  // namespace fanlog::pg_source
