#include "sink/postgres/load/binary_copy.h"

#include <algorithm>
#include <map>

#include "scheme/huge_rows.h"
#include "sink/postgres/load/binary_values.h"
#include "sink/postgres/write/row_encoding.h"
#include "support/postgres/binary_format.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

// The types are read under the lock that COPY will take, as a value in the form of another type could pass for a wrong
// one.
std::vector<ToBinary> forms_of(Session& session, const std::string& table, const std::vector<std::string>& columns) {
  const Result found =
      session.execute(fmt::format("lock only {} in row exclusive mode; select attname, atttypid from pg_attribute "
                                  "where attrelid = {}::regclass and attnum > 0",
                                  table, quote_text(table)));
  std::map<std::string, ToBinary> by_name;
  for (int row = 0; row < found.rows(); ++row)
    by_name[quote_name(found.text(row))] = binary_form_of(found.integer(row, 1));
  std::vector<ToBinary> forms;
  forms.reserve(columns.size());
  for (const std::string& column : columns) forms.push_back(by_name[column]);
  return forms;
}

bool append_tuple(BinaryWriter& out, Row row, const std::vector<ToBinary>& forms) {
  out.add_short(static_cast<uint16_t>(forms.size()));
  ByteReader reader(row);
  for (const ToBinary form : forms) {
    const Cell cell = take_cell(reader);
    FANLOG_ASSERT(!cell.is_unchanged());
    if (!out.add(cell, form)) return false;
  }
  return reader.done();
}

}  // namespace

std::span<const Row> copy_in_binary(Session& session, const std::string& table, const std::vector<std::string>& columns,
                                    std::span<const Row> rows) {
  const std::vector<ToBinary> forms = forms_of(session, table, columns);
  if (std::find(forms.begin(), forms.end(), nullptr) != forms.end()) return rows;
  Connection& connection = session.connection();
  connection.begin_copy(fmt::format("copy {} ({}) from stdin (format binary)", table, join(columns, ", ")));
  BinaryWriter chunk;
  chunk.add_bytes(kBinaryCopyHeader);
  // A huge row is left to the text format, which can be written a part at a time.
  for (; !rows.empty() && rows.front().size() < kHugeRowBytes; rows = rows.subspan(1)) {
    if (const size_t size = chunk.bytes().size(); !append_tuple(chunk, rows.front(), forms)) {
      chunk.shorten_to(size);
      break;
    }
    if (chunk.bytes().size() < kCopyChunkBytes) continue;
    connection.put_copy(chunk.bytes());
    chunk.shorten_to(0);
  }
  chunk.add_bytes(kBinaryCopyTrailer);
  connection.put_copy(chunk.bytes());
  connection.end_copy();
  return rows;
}

}  // namespace fanlog::pg
