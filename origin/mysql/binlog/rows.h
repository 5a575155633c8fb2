#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "origin/mysql/binlog/column_reader.h"
#include "origin/mysql/binlog/log_event.h"
#include "scheme/change.h"

namespace fanlog::mysql_source {

// Nothing unless events of this type hold rows.
std::optional<Operation> operation_of(EventType type);

// The number of the table map that a table map or a rows event begins with.
uint64_t table_number_of(const LogEvent& event);

// Some changes that one statement made to one table.
struct RowsEvent {
  // The result may point into `inflated`, whose contents are replaced.
  static RowsEvent parse(const LogEvent& event, std::string& inflated);

  Operation operation = Operation::Insert;
  bool checks_foreign_keys = true;
  // Whether a new row may have changes of a JSON value in place of the value.
  bool has_partial_json = false;
  size_t width = 0;
  // Which columns the old and the new rows have. They lack some unless binlog_row_image was FULL.
  std::string_view old_columns;
  std::string_view new_columns;
  std::string_view rows;
};

// Turns the row images of one table map into cells.
class RowDecoder {
 public:
  // A row gets a cell for each of `logged_columns`, which are indexes into the map's columns and have these `formats`.
  RowDecoder(const TableMap& map, const std::vector<size_t>& logged_columns, const std::vector<ValueFormat>& formats,
             Charsets& charsets);

  // Takes one change from `rows`. Throws an UnreadableValue, which names the column, if a value has no text.
  void take(const RowsEvent& event, ByteReader& rows);

  // These describe that change until the next call. A cell that the log lacks is unchanged, and a row that the
  // operation does not have is empty.
  const std::vector<Cell>& before() const { return before_.cells; }
  const std::vector<Cell>& after() const { return after_.cells; }
  bool is_whole() const { return is_whole_; }

  // Gives back the memory of large values.
  void release();

 private:
  static constexpr size_t kNoCell = SIZE_MAX;

  struct Slot {
    ColumnReader reader;
    std::string name;
    size_t cell = kNoCell;
    // The old row's value as it is stored, if the column is JSON and the log has it.
    std::optional<std::string_view> old_json;
  };
  // Where a cell lies in its image's text, which may move until the row is complete.
  struct Printed {
    size_t cell;
    size_t start;
    size_t size;
  };
  struct Image {
    std::vector<Cell> cells;
    std::string text;
  };

  void take_image(ByteReader& rows, std::string_view columns, std::string_view partial_json, Image& image);
  void print(Slot& slot, std::string_view stored, bool is_partial, Image& image);

  std::vector<Slot> slots_;
  size_t cell_count_;
  size_t json_count_ = 0;
  Image before_;
  Image after_;
  std::vector<Printed> printed_;
  bool is_whole_ = true;
};

}  // namespace fanlog::mysql_source
