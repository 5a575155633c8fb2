#include "sink/postgres/conflicts/whole_rows.h"

#include <algorithm>

#include "sink/postgres/record_text.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kBytesPerSearch = size_t{16} << 20U;
constexpr int kRowsPerFetch = 100;

// Returns a query for those rows, each followed by whether a staged row has its key, and by that row's cells.
std::string unlike_rows_sql(const Layout& layout, const Destination& staged) {
  Values values;
  for (const std::string& column : staged.columns) values.push_back("s." + quote_name(column));
  const std::vector<size_t> all = layout.all();
  const std::vector<size_t>& identity = layout.key.empty() ? all : layout.key;
  return fmt::format(
      "select {}, s.ctid is not null, {} from only {} as t left join {} as s on {} = {} where s.ctid is null{}",
      kWholeRow, join(values, ", "), layout.table, staged.table, stored_image(layout, identity),
      image_of(layout, identity, values),
      layout.key.empty() ? "" : fmt::format(" or {} <> {}", stored_image(layout, all), image_of(layout, all, values)));
}

}  // namespace

sql::NamedRow WholeRowParser::parse(std::string_view record) {
  if (names_.empty()) {
    const Result found = session_.connection().execute_prepared(
        "select attname from pg_attribute where attrelid = $1::regclass and attnum > 0 and not attisdropped "
        "order by attnum",
        {layout_.table});
    for (int row = 0; row < found.rows(); ++row) names_.push_back(found.string(row));
  }
  sql::NamedRow row;
  const std::string cells = row_of_record(record);
  ByteReader reader(cells);
  for (const std::string& name : names_) {
    const Cell cell = take_cell(reader);
    row.emplace_back(name, cell.is_null() ? std::nullopt : std::optional(std::string(cell.bytes)));
  }
  return row;
}

std::vector<std::vector<sql::NamedRow>> find_whole_rows(Session& session, const Layout& layout,
                                                        const std::vector<Row>& rows) {
  std::vector<std::vector<sql::NamedRow>> found(rows.size());
  if (rows.empty()) return found;
  const std::vector<size_t> cells = layout.key.empty() ? layout.all() : layout.key;
  const Unnested wanted = unnest(layout, cells);
  const std::string match = layout.key.empty()
                                ? stored_image(layout, cells) + " = " + image_of(layout, cells, wanted.values)
                                : joins_by_key(layout, wanted.values);
  const std::string query = fmt::format("select v.n, {} from only {} as t, {} where {} for no key update of t",
                                        kWholeRow, layout.table, wanted.relation, match);
  WholeRowParser parser(session, layout);
  for (std::span<const Row> rest = rows; !rest.empty();) {
    const size_t first = rows.size() - rest.size();
    const Parameters arrays = to_arrays(layout, cells, take_slice(rest, kBytesPerSearch));
    session.plan(layout.key.empty() ? Planner::ByScan : layout.planner());
    const Result stored = session.connection().execute_prepared(query, arrays);
    for (int row = 0; row < stored.rows(); ++row) {
      found.at(first + static_cast<size_t>(stored.integer(row) - 1)).push_back(parser.parse(stored.text(row, 1)));
    }
  }
  return found;
}

void keep_rows_unlike(Session& session, const TableView& view, const Destination& live, const Destination& staged,
                      sql::ConflictLog& log) {
  if (live.columns.empty()) return;
  const Layout layout = read_layout(session, live);
  session.plan(Planner::ByScan);
  // Nobody may write a row between this look and the rows' replacement. Readers go on.
  session.execute(fmt::format("lock only {} in share row exclusive mode; declare unlike no scroll cursor for {}",
                              layout.table, unlike_rows_sql(layout, staged)));
  WholeRowParser parser(session, layout);
  sql::LostRows lost(live.columns, live.key);
  enum { kRecord, kIsReplaced, kFirstCell };
  for (uint64_t bytes = 0; !log.is_filled_by(bytes); bytes += log.keep(view, lost)) {
    const Result rows = session.execute(fmt::format("fetch {} from unlike", kRowsPerFetch));
    if (rows.rows() == 0) break;
    for (int row = 0; row < rows.rows(); ++row) {
      std::string by;
      for (int column = kFirstCell; column < rows.columns() && rows.boolean(row, kIsReplaced); ++column) {
        put_cell(by, rows.is_null(row, column) ? Cell::null() : Cell::value(rows.text(row, column)));
      }
      lost.add_deleted(sql::Loss::Load, parser.parse(rows.text(row, kRecord)), by);
    }
  }
  log.count_unkept(session.execute("move all in unlike").affected());
  session.execute("close unlike");
}

}  // namespace fanlog::pg
