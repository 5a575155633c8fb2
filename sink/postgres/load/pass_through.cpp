#include "sink/postgres/load/pass_through.h"

#include <algorithm>

#include "support/postgres/binary_format.h"
#include "support/text/text.h"

namespace fanlog::pg {

bool has_forms(Session& session, const Destination& destination, const std::vector<BinaryColumn>& columns) {
  const std::map<std::string, uint64_t> forms = binary_forms(session.connection(), destination.table);
  return std::ranges::equal(destination.columns, columns, [&](const std::string& name, const BinaryColumn& column) {
    const auto found = forms.find(quote_name(name));
    return found != forms.end() && found->second == column.form;
  });
}

void pass_through(Session& session, const Destination& destination, std::span<const BinaryRows> rows) {
  session.defer(fmt::format("lock only {} in row exclusive mode", destination.table));
  if (!has_forms(session, destination, rows.front().columns)) {
    throw Unavailable("the columns of {} were altered on the target during its load", destination.table);
  }
  std::vector<std::string> columns;
  columns.reserve(destination.columns.size());
  for (const std::string& column : destination.columns) columns.push_back(quote_name(column));
  Connection& connection = session.connection();
  connection.begin_copy(fmt::format("copy {} ({}) from stdin (format binary)", destination.table, join(columns, ", ")));
  connection.put_copy(kBinaryCopyHeader);
  for (const BinaryRows& some : rows) connection.put_copy(some.bytes);
  connection.put_copy(kBinaryCopyTrailer);
  connection.end_copy();
}

}  // namespace fanlog::pg
