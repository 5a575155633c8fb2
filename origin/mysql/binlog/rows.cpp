#include "origin/mysql/binlog/rows.h"

#include "origin/mysql/binlog/compression.h"
#include "origin/mysql/values/binary_json.h"
#include "origin/mysql/values/packed_reader.h"

namespace fanlog::mysql_source {
namespace {

bool has_extra_header(EventType type) {
  return (type >= EventType::WriteRows && type <= EventType::PartialUpdateRows) ||
         type >= EventType::CompressedWriteRows;
}

size_t count_bits(std::string_view bitmap, size_t width) {
  size_t count = 0;
  for (size_t i = 0; i < width; ++i) count += has_bit(bitmap, i) ? 1 : 0;
  return count;
}

}  // namespace

std::optional<Operation> operation_of(EventType type) {
  using enum EventType;
  switch (type) {
    case WriteRowsV1:
    case WriteRows:
    case CompressedWriteRowsV1:
    case CompressedWriteRows:
      return Operation::Insert;
    case UpdateRowsV1:
    case UpdateRows:
    case PartialUpdateRows:
    case CompressedUpdateRowsV1:
    case CompressedUpdateRows:
      return Operation::Update;
    case DeleteRowsV1:
    case DeleteRows:
    case CompressedDeleteRowsV1:
    case CompressedDeleteRows:
      return Operation::Delete;
    default:
      return std::nullopt;
  }
}

uint64_t table_number_of(const LogEvent& event) {
  return little_endian(ByteReader(event.body).take(kTableNumberBytes));
}

RowsEvent RowsEvent::parse(const LogEvent& event, std::string& inflated) {
  constexpr uint16_t kNoForeignKeyChecks = 2;
  ByteReader reader(event.body);
  reader.take(kTableNumberBytes);
  RowsEvent rows{.operation = operation_of(event.type).value(),
                 .checks_foreign_keys = (take_little<uint16_t>(reader) & kNoForeignKeyChecks) == 0,
                 .has_partial_json = event.type == EventType::PartialUpdateRows};
  // The extra header's size counts its own two bytes.
  if (has_extra_header(event.type)) reader.take(take_little<size_t>(reader, 2) - 2);
  rows.width = take_packed(reader);
  if (rows.operation != Operation::Insert) rows.old_columns = take_bitmap(reader, rows.width);
  if (rows.operation != Operation::Delete) rows.new_columns = take_bitmap(reader, rows.width);
  rows.rows = reader.rest();
  if (event.type >= EventType::CompressedWriteRowsV1) {
    inflate_mariadb(rows.rows, inflated);
    rows.rows = inflated;
  }
  return rows;
}

RowDecoder::RowDecoder(const TableMap& map, const std::vector<size_t>& logged_columns,
                       const std::vector<ValueFormat>& formats, Charsets& charsets)
    : cell_count_(logged_columns.size()) {
  for (const LoggedColumn& column : map.columns) {
    slots_.push_back({ColumnReader(column), column.name});
    json_count_ += column.type == LoggedType::Json ? 1 : 0;
  }
  for (size_t cell = 0; cell < cell_count_; ++cell) {
    Slot& slot = slots_.at(logged_columns[cell]);
    slot.cell = cell;
    slot.reader.prepare_to_print(map.columns[logged_columns[cell]], formats.at(cell).form, charsets);
  }
}

void RowDecoder::take(const RowsEvent& event, ByteReader& rows) {
  constexpr uint64_t kPartialJsonOption = 1;
  if (event.width != slots_.size())
    throw Error("rows have {} columns, and their table map {}", event.width, slots_.size());
  const size_t bytes_left = rows.rest().size();
  is_whole_ = true;
  before_.cells.clear();
  after_.cells.clear();
  if (event.operation != Operation::Insert) take_image(rows, event.old_columns, {}, before_);
  if (event.operation != Operation::Delete) {
    const bool is_partial = event.has_partial_json && (take_packed(rows) & kPartialJsonOption) != 0;
    take_image(rows, event.new_columns, take_bitmap(rows, is_partial ? json_count_ : 0), after_);
  }
  if (bytes_left > 0 && rows.rest().size() == bytes_left) throw Error("rows have no columns, and yet some bytes");
}

// An image has a bit for each of its columns that says whether it is NULL, and then the other values. `partial_json`
// has a bit for each JSON column of the table, or is empty.
void RowDecoder::take_image(ByteReader& rows, std::string_view columns, std::string_view partial_json, Image& image) {
  const std::string_view nulls = take_bitmap(rows, count_bits(columns, slots_.size()));
  image.cells.assign(cell_count_, Cell::unchanged());
  image.text.clear();
  printed_.clear();
  size_t present = 0;
  size_t jsons = 0;
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    const bool is_partial = slot.reader.is_json() && !partial_json.empty() && has_bit(partial_json, jsons++);
    if (&image == &before_) slot.old_json.reset();
    if (!has_bit(columns, i)) {
      is_whole_ = is_whole_ && slot.cell == kNoCell;
    } else if (has_bit(nulls, present++)) {
      if (slot.cell != kNoCell) image.cells[slot.cell] = Cell::null();
    } else if (const std::string_view stored = slot.reader.take(rows); slot.cell != kNoCell) {
      print(slot, stored, is_partial, image);
    }
  }
  for (const Printed& printed : printed_) {
    image.cells[printed.cell] = Cell::value({image.text.data() + printed.start, printed.size});
  }
}

void RowDecoder::print(Slot& slot, std::string_view stored, bool is_partial, Image& image) try {
  const size_t start = image.text.size();
  if (is_partial) {
    if (!slot.old_json) throw UnreadableValue("the log has a partial update of JSON without the old value");
    append_changed_json(image.text, *slot.old_json, stored);
  } else if (const std::optional<std::string_view> text = slot.reader.print(stored, image.text)) {
    image.cells[slot.cell] = Cell::value(*text);
    return;
  }
  if (slot.reader.is_json()) slot.old_json = stored;
  printed_.push_back({slot.cell, start, image.text.size() - start});
} catch (Error& flaw) {
  flaw.add_context("column " + slot.name);
  throw;
}

void RowDecoder::release() {
  constexpr size_t kKeptBytes = size_t{16} << 10U;
  for (Image* image : {&before_, &after_}) {
    if (image->text.capacity() > kKeptBytes) std::string().swap(image->text);
  }
}

}  // namespace fanlog::mysql_source
