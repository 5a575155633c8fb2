#include "sink/postgres/write/keyless_writer.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "scheme/huge_rows.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "sink/sql/write/conflict.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kBytesPerScan = size_t{16} << 20U;
constexpr size_t kMostFilters = 4;

// Holds the packed cells of a removed row's `extras`, or nothing if the row was not there.
using Removed = std::optional<std::string>;

// Returns cheap tests that spare most rows from being turned into text, and let the planner use an index.
std::string filters(const Layout& layout, std::span<const Row> rows) {
  std::vector<bool> has_null(layout.cells.size());
  for (const Row row : rows) {
    ByteReader reader(row);
    for (auto&& seen : has_null) {
      if (take_cell(reader).is_null()) seen = true;
    }
  }
  std::vector<size_t> cells = layout.all();
  std::erase_if(cells, [&](size_t cell) { return layout.cells[cell].filter.empty(); });
  std::stable_partition(cells.begin(), cells.end(), [&](size_t cell) { return layout.cells[cell].leads_an_index; });
  cells.resize(std::min(cells.size(), kMostFilters));

  std::string conditions = "true";
  for (const size_t cell : cells) {
    const Layout::Field& field = layout.cells[cell];
    conditions += fmt::format(" and (t.{}::{} {} any (${}::{}[]){})", field.name, field.type, field.filter, cell + 1,
                              field.stored_type,
                              has_null[cell] ? fmt::format(" or t.{} is not distinct from null", field.name) : "");
  }
  return conditions;
}

// Does what `locate` does for one huge row, which an array would copy.
Result locate_huge(Session& session, const Layout& layout, Row row) {
  Values values;
  Parameters parameters;
  ByteReader cells(row);
  for (const Layout::Field& field : layout.cells) {
    parameters.push_back(large_parameter(field, take_cell(cells)));
    values.push_back(large_placeholder(field, parameters.size()));
  }
  const std::string sql = fmt::format("select 1, t.ctid from only {} as t where {} = (select {}) limit 1", layout.table,
                                      stored_image(layout, layout.all()), image_of(layout, layout.all(), values));
  return session.connection().execute(sql, parameters);
}

// Returns the number, from 1, and the ctid of each of `rows` that is there. Equal rows are paired off one to one.
Result locate(Session& session, const Layout& layout, std::span<const Row> rows) {
  session.plan(Planner::ByScan);
  if (layout.cells.empty()) {
    return session.execute(
        fmt::format("select row_number() over (), ctid from only {} limit {}", layout.table, rows.size()));
  }
  if (rows.size() == 1 && rows.front().size() >= kHugeRowBytes) return locate_huge(session, layout, rows.front());
  const Unnested wanted = unnest(layout, layout.all());
  const std::string sql = fmt::format(
      R"(with wanted as materialized (select v.n, {} as image from {}),
              stored as (select t.ctid as place, {} as image from only {} as t where {})
         select n, place
         from (select n, image, row_number() over (partition by image order by n) as copy from wanted) as w
         join (select place, image, row_number() over (partition by image) as copy
               from stored where image in (select image from wanted)) as s using (image, copy))",
      image_of(layout, layout.all(), wanted.values), wanted.relation, stored_image(layout, layout.all()), layout.table,
      filters(layout, rows));
  return session.connection().execute(sql, to_arrays(layout, layout.all(), rows));
}

void remove_slice(Session& session, const Layout& layout, std::span<const Row> rows, std::span<Removed> removed) {
  const Result located = locate(session, layout, rows);
  std::unordered_map<std::string_view, size_t> numbers;
  std::vector<std::string> places;
  for (int row = 0; row < located.rows(); ++row) {
    numbers[located.text(row, 1)] = static_cast<size_t>(located.integer(row, 0) - 1);
    places.push_back('"' + located.string(row, 1) + '"');
  }
  if (places.empty()) return;

  std::string returned = "ctid";
  for (const std::string& extra : layout.extras) returned += ", " + extra;
  session.plan(Planner::ByIndex);
  const Result gone = session.connection().execute_prepared(
      fmt::format("delete from only {} where ctid = any ($1::tid[]) returning {}", layout.table, returned),
      {'{' + join(places, ",") + '}'});
  if (gone.rows() != located.rows()) {
    throw Unavailable("someone changed a row of {} on the target while it was being applied to", layout.table);
  }
  for (int row = 0; row < gone.rows(); ++row) {
    std::string& extras = removed[numbers.at(gone.text(row, 0))].emplace();
    for (int column = 1; column < gone.columns(); ++column) {
      put_cell(extras, gone.is_null(row, column) ? Cell::null() : Cell::value(gone.text(row, column)));
    }
  }
}

std::vector<Removed> remove(Session& session, const Layout& layout, std::span<const Row> rows) {
  std::vector<Removed> removed(rows.size());
  for (std::span<const Row> rest = rows; !rest.empty();) {
    const std::span<Removed> results = std::span(removed).last(rest.size());
    remove_slice(session, layout, take_slice(rest, kBytesPerScan), results);
  }
  return removed;
}

}  // namespace

Drift apply_without_key(Session& session, const Layout& layout, const NetChanges& net) {
  std::vector<Row> old_rows;
  old_rows.reserve(net.replacements.size() + net.deletes.size());
  for (const Change& replacement : net.replacements) old_rows.push_back(replacement.before);
  old_rows.insert(old_rows.end(), net.deletes.begin(), net.deletes.end());
  std::vector<Removed> removed = remove(session, layout, old_rows);

  Drift drift = net.drift;
  std::vector<Row> plain;
  std::vector<Row> with_extras;
  for (size_t i = 0; i < removed.size(); ++i) {
    Removed& extras = removed[i];
    if (i >= net.replacements.size()) {
      if (!extras) sql::count(drift, sql::Conflict::DeleteOfNoRow);
    } else if (extras && !extras->empty()) {
      with_extras.emplace_back(extras->insert(0, net.replacements[i].after));
    } else {
      if (!extras) sql::count(drift, sql::Conflict::UpdateOfNoRow);
      plain.push_back(net.replacements[i].after);
    }
  }
  plain.insert(plain.end(), net.inserts.begin(), net.inserts.end());

  std::vector<std::string> columns = column_names(layout);
  copy_rows(session, layout.table, columns, plain);
  columns.insert(columns.end(), layout.extras.begin(), layout.extras.end());
  copy_rows(session, layout.table, columns, with_extras);
  return drift;
}

}  // namespace fanlog::pg
