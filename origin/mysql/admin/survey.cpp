#include "origin/mysql/admin/survey.h"

#include <algorithm>

#include "origin/mysql/admin/admin_connection.h"
#include "origin/mysql/catalog/catalog_reading.h"
#include "origin/mysql/snapshot/indexed_filter.h"
#include "origin/mysql/snapshot/selection.h"
#include "support/mysql/quote.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

// These servers cannot sample a table, so a filter is tried on so many of its first rows.
constexpr uint64_t kSampledRows = 50'000;

bool reads_cell(const Predicate& predicate, size_t cell) {
  return std::ranges::any_of(predicate.fields, [&](const Field& field) { return field.cell == cell; }) ||
         std::ranges::any_of(predicate.parts, [&](const Predicate& part) { return reads_cell(part, cell); });
}

std::string unfit_condition(const Column& column, size_t longest, bool with_negative_zero) {
  const std::string name = mysql::quote_name(column.name);
  if (longest != 0) return fmt::format("char_length({}) > {}", name, longest);
  if (column.kind == ValueKind::Text)
    return fmt::format("instr(cast(convert({} using utf8mb4) as binary), x'00') > 0", name);
  if (column.kind == ValueKind::Date || column.kind == ValueKind::Timestamp || column.kind == ValueKind::UtcTimestamp) {
    // The server's functions give NULL for some of these dates, so this reads their text.
    return fmt::format(
        "left({0}, 4) = '0000' or substr({0}, 6, 2) = '00' or substr({0}, 9, 2) = '00' or "
        "substr({0}, 9, 2) > day(last_day(concat(left({0}, 8), '01')))",
        name);
  }
  return with_negative_zero ? fmt::format("{0} = 0 and atan2({0}, -1) < 0", name) : "false";
}

class MysqlSurvey final : public SourceSurvey {
 public:
  explicit MysqlSurvey(const SourceOptions& options)
      : admin_(options.url),
        reading_(admin_.connect_again()),
        charsets_([this](const std::string& query) { return admin_.source.execute(query).string(); }) {
    prepare_to_select(reading_);
    reading_.execute(reading_.is_mariadb() ? "set max_statement_time = 3" : "set max_execution_time = 3000");
  }

  // The server remembers nothing of its readers.
  bool knows_origin() override { return false; }

  Catalog read_catalog() override { return catalog_ = read_source_catalog(admin_.source, admin_.dialect()); }

  RowEstimate estimate(const Table& table, const Filter* filter) override {
    const Definition& definition = definition_of(table);
    const RowEstimate first = read_sample(definition, filter, "true");
    if (first.is_exact) return first;
    const uint64_t all = std::max(first.all, read_table_facts(admin_.source, table).rows);
    const std::optional<IndexedFilter> indexed =
        find_indexed_filter({filter}, mysql::decode_native_table(definition.native));
    if (!indexed) return {all, all * first.passing / first.all};
    // The rows of one store often lie together, so the first rows of the table say little of them.
    const RowEstimate found = read_sample(definition, filter, indexed->condition);
    if (found.is_exact) return {all, found.passing};
    return {all, std::clamp(planned_rows(table, indexed->condition), found.all, all) * found.passing / found.all};
  }

  std::optional<std::set<ColumnId>> find_unfit(const Table& table, const std::map<ColumnId, size_t>& columns,
                                               bool with_negative_zero) override {
    std::vector<std::string> tests;
    tests.reserve(columns.size());
    for (const auto& [id, longest] : columns)
      tests.push_back(fmt::format("max({})", unfit_condition(*table.column(id), longest, with_negative_zero)));
    const mysql::Result found = reading_.execute(fmt::format("select {} from {}", join(tests, ", "), sql_name(table)));
    std::set<ColumnId> unfit;
    int place = 0;
    for (const auto& [id, longest] : columns) {
      if (found.text(0, place++) == "1") unfit.insert(id);
    }
    return unfit;
  }

 private:
  // The caller's table may be from a running origin, whose ids are not those of a reading of the catalog.
  const Definition& definition_of(const Table& table) {
    if (catalog_.tables().empty()) read_catalog();
    for (const auto& [id, definition] : catalog_.tables()) {
      if (definition->table->name != table.name) continue;
      if (!std::ranges::equal(definition->table->columns, table.columns, {}, &Column::name, &Column::name)) break;
      return *definition;
    }
    throw Error("it has just been altered or dropped on the source");
  }

  // Tests the rows with the origin's own filter, since the source cannot be asked for every condition.
  RowEstimate read_sample(const Definition& definition, const Filter* filter, const std::string& condition) {
    Selection selection(definition, charsets_);
    const auto cells = static_cast<size_t>(std::ranges::count(definition.table->columns, true, &Column::sent));
    for (size_t cell = 0; cell < cells; ++cell) {
      if (filter == nullptr || !reads_cell(filter->condition(), cell)) selection.leave_out(cell);
    }
    const mysql::Result rows = reading_.execute(fmt::format("select {} from {} where {} limit {}", selection.list(),
                                                            sql_name(*definition.table), condition, kSampledRows));
    RowEstimate sample{.all = static_cast<uint64_t>(rows.rows())};
    sample.is_exact = sample.all < kSampledRows;
    Filter::Scratch scratch;
    std::vector<std::optional<std::string_view>> row(cells);
    for (auto next = rows.cells.begin(); next != rows.cells.end();) {
      for (std::optional<std::string_view>& value : row) value = *next++;
      if (filter == nullptr || filter->passes(selection.cells_of(row), scratch)) ++sample.passing;
    }
    return sample;
  }

  uint64_t planned_rows(const Table& table, const std::string& condition) {
    const mysql::Result plan =
        reading_.execute(fmt::format("explain {} select 1 from {} where {}",
                                     reading_.is_mariadb() ? "" : "format = traditional", sql_name(table), condition));
    const auto column = std::ranges::find(plan.fields, "rows", &mysql::Field::name) - plan.fields.begin();
    return static_cast<uint64_t>(plan.integer(0, static_cast<int>(column)));
  }

  AdminConnection admin_;
  mysql::Connection reading_;
  Charsets charsets_;
  Catalog catalog_;
};

}  // namespace

std::unique_ptr<SourceSurvey> open_survey(const SourceOptions& options) {
  return std::make_unique<MysqlSurvey>(options);
}

}  // namespace fanlog::mysql_source
