#include "origin/postgres/admin/survey.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/slot_name.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "origin/postgres/snapshot/filter_plan.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

// A filter is tried on about this many of a table's pages.
constexpr int64_t kSampledPages = 1000;
// A larger table that has no filter is not read at all, if the source has statistics of it.
constexpr int64_t kCountedPages = 128;
// The rows of one store often lie together. If they are in fewer of the sampled pages, the planner knows better.
constexpr size_t kFewestTellingPages = 10;

struct PageSample {
  uint64_t rows = 0;
  uint64_t passing = 0;
  std::set<std::string> passing_pages;
};

void collect_cells(const Predicate& predicate, std::set<size_t>& cells) {
  for (const Field& field : predicate.fields) cells.insert(field.cell);
  for (const Predicate& part : predicate.parts) collect_cells(part, cells);
}

uint64_t scaled(uint64_t count, double factor) {
  return static_cast<uint64_t>(std::llround(static_cast<double>(count) * factor));
}

std::string unfit_condition(const Column& column, size_t longest, bool with_negative_zero) {
  const std::string name = quote_name(column.name);
  if (longest != 0) {
    return fmt::format(fmt::runtime(column.kind == ValueKind::Bytes ? "length({}) > {}" : "length({}::text) > {}"),
                       name, longest);
  }
  if (column.kind == ValueKind::Date || column.kind == ValueKind::Timestamp || column.kind == ValueKind::UtcTimestamp) {
    return fmt::format("{0} < '0001-01-01' or {0} >= '10000-01-01'", name);
  }
  return fmt::format("{}::text in ('NaN', 'Infinity', '-Infinity'{})", name, with_negative_zero ? ", '-0'" : "");
}

class PostgresSurvey final : public SourceSurvey {
 public:
  explicit PostgresSurvey(const SourceOptions& options)
      : source_(options.url, {.application_name = "fanlog plan"}), slot_(slot_name(options.name)) {
    // The application's statements queue behind DDL that waits for this session, so no statement here may take long.
    source_.execute("set lock_timeout = '500ms'; set jit = off; set max_parallel_workers_per_gather = 0");
  }

  bool knows_origin() override {
    return source_.execute("select from pg_replication_slots where slot_name = $1", {slot_}).rows() > 0;
  }

  Catalog read_catalog() override {
    const bool is_installed = catalog::find_installation(source_).has_newest_functions && may_call_functions(source_);
    Catalog described;
    described.apply(is_installed ? catalog::describe(source_) : catalog::describe_without_installing(source_));
    return described;
  }

  RowEstimate estimate(const Table& table, const Filter* filter) override {
    const pg::Result facts = source_.execute(fmt::format(R"(
      set statement_timeout = '3s';
      select oid::regclass, pg_relation_size(oid) / current_setting('block_size')::int,
             case when relpages > 0 and reltuples > 0 then reltuples / relpages else 0 end
      from pg_class where oid = {})",
                                                         table.source_id));
    if (facts.rows() == 0 || facts.is_null(0, 1)) throw Error("it is no longer on the source");
    const std::string name = facts.string(0, 0);
    const int64_t pages = facts.integer(0, 1);
    // As the planner does, this takes the table to have grown since it was analysed, with as many rows a page.
    const uint64_t known_rows = scaled(static_cast<uint64_t>(pages), std::stod(facts.string(0, 2)));
    if (filter == nullptr && known_rows > 0 && pages > kCountedPages) return {known_rows, known_rows};

    FilteredTable columns{.is_utf8 = true};
    for (const Column& column : table.columns) {
      if (column.sent) columns.columns.push_back({quote_name(column.name), true});
    }
    const double share = static_cast<double>(kSampledPages) / static_cast<double>(std::max(pages, kSampledPages));
    const PageSample sample = read_sample(name, columns, filter, share);
    if (pages <= kSampledPages) return {sample.rows, sample.passing, true};

    const uint64_t all = scaled(sample.rows, 1 / share);
    const std::optional<std::string> condition = condition_for({filter}, columns);
    if (condition && sample.passing_pages.size() < kFewestTellingPages) {
      // The planner guesses where it has no statistics, and the sample has shown that the rows are few.
      const uint64_t most = scaled(all, static_cast<double>(kFewestTellingPages) / kSampledPages);
      return {all, std::min(most, plan_filter(source_, name, *condition).rows)};
    }
    return {all, scaled(sample.passing, 1 / share)};
  }

  std::optional<std::set<ColumnId>> find_unfit(const Table& table, const std::map<ColumnId, size_t>& columns,
                                               bool with_negative_zero) override {
    std::vector<std::string> tests;
    tests.reserve(columns.size());
    for (const auto& [id, longest] : columns)
      tests.push_back(fmt::format("bool_or({})", unfit_condition(*table.column(id), longest, with_negative_zero)));
    const pg::Result found =
        source_.execute(fmt::format("set statement_timeout = '3s'; select {} from only {}", join(tests, ", "),
                                    quote_name(table.name.schema, table.name.name)));
    std::set<ColumnId> unfit;
    int place = 0;
    for (const auto& [id, longest] : columns) {
      if (found.string(0, place++) == "t") unfit.insert(id);
    }
    return unfit;
  }

 private:
  // Tests the rows with the origin's own filter, since the source cannot be asked for every condition.
  PageSample read_sample(const std::string& name, const FilteredTable& table, const Filter* filter, double share) {
    std::set<size_t> wanted;
    if (filter != nullptr) collect_cells(filter->condition(), wanted);
    std::vector<std::string> outputs{"ctid"};
    for (const size_t cell : wanted) outputs.push_back(table.columns[cell].name);
    source_.begin_copy(fmt::format("copy (select {} from only {} tablesample system ({}) repeatable (0)) to stdout",
                                   join(outputs, ", "), name, 100 * share));
    PageSample sample;
    Filter::Scratch scratch;
    std::vector<Cell> cells;
    std::vector<Cell> row(table.columns.size(), Cell::null());
    while (const std::optional<std::span<char>> line = source_.get_writable_copy()) {
      parse_copy_line(*line, outputs.size(), cells);
      size_t next = 1;
      for (const size_t cell : wanted) row[cell] = cells[next++];
      ++sample.rows;
      if (filter != nullptr && !filter->passes(row, scratch)) continue;
      ++sample.passing;
      sample.passing_pages.emplace(cells[0].bytes.substr(0, cells[0].bytes.find(',')));
    }
    return sample;
  }

  pg::Connection source_;
  std::string slot_;
};

}  // namespace

std::unique_ptr<SourceSurvey> open_survey(const SourceOptions& options) {
  return std::make_unique<PostgresSurvey>(options);
}

}  // namespace fanlog::pg_source
