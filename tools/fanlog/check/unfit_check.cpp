#include "tools/fanlog/check/unfit_check.h"

#include "scheme/rules/unfit.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

constexpr std::chrono::seconds kLongestSearch{30};
constexpr size_t kMostUnsearchedNamed = 10;

// A masked or mapped column has no such values left.
std::map<ColumnId, size_t> columns_to_search(const TargetConnector& target, const TableView& view,
                                             bool with_negative_zero) {
  if (!view.table().holds_rows) return {};
  std::map<ColumnId, size_t> columns = target.narrow_columns(view);
  for (const TableView::Kept& cell : view.cells) {
    const bool is_float = cell.column->kind == ValueKind::Float32 || cell.column->kind == ValueKind::Float64;
    if (is_float && with_negative_zero && view.definition->dialect.kind != SourceKind::MariaDb)
      columns[cell.column->id] = 0;
    if (cell.mask) columns.erase(cell.column->id);
  }
  return columns;
}

std::string describe_unfit_values(const Table& table, const Column& column, size_t longest, const std::string& sink) {
  UnfitColumn unfit = unfit_column(table, column);
  unfit.is_too_long = longest != 0;
  const bool is_text = column.kind == ValueKind::Text || column.kind == ValueKind::PaddedText;
  const bool is_number =
      column.kind == ValueKind::Float32 || column.kind == ValueKind::Float64 || column.kind == ValueKind::Decimal;
  const std::string what = longest != 0 ? fmt::format("values longer than {}", longest)
                           : is_text    ? "zero bytes"
                           : is_number  ? "NaN, an infinity or a negative zero"
                                        : "dates outside the calendar of the years 1 to 9999";
  return fmt::format("column {} of {} has {}, which the target cannot hold{}. {}", column.name, table.name.text(), what,
                     longest != 0 ? " in a key" : "", suggest_unfit_rule(unfit, sink));
}

// Connects at the first search, as most sinks need none.
class UnfitSearch {
 public:
  UnfitSearch(const TopologyFile& file, const std::string& origin) : file_(file), origin_(origin) {}

  std::optional<std::set<ColumnId>> run(const Table& table, const std::map<ColumnId, size_t>& columns,
                                        bool with_negative_zero) try {
    if (steady_now() > deadline_) return std::nullopt;
    if (!survey_) {
      const SourceOptions options = source_options(file_, origin_);
      survey_ = source_connector(options.url).survey(options);
    }
    return survey_->find_unfit(table, columns, with_negative_zero);
  } catch (const Error&) {
    // This host need not reach the source, and the look at the origin says what else is wrong there.
    if (!survey_) deadline_ = {};
    return std::nullopt;
  }

 private:
  const TopologyFile& file_;
  const std::string& origin_;
  std::unique_ptr<SourceSurvey> survey_;
  Instant deadline_ = steady_now() + kLongestSearch;
};

}  // namespace

void look_for_unfit_values(const TopologyFile& file, const NodeSpec& sink, const Shape& shape, bool with_negative_zero,
                           NodeFindings& findings) {
  const TargetConnector& target = target_connector(file.database_of(sink.name));
  UnfitSearch search(file, file.topology.origin_of(sink.stream()).name);
  std::vector<std::string> unsearched;
  for (const auto& [id, view] : shape.tables) {
    const std::map<ColumnId, size_t> columns = columns_to_search(target, *view, with_negative_zero);
    if (columns.empty()) continue;
    const Table& table = view->table();
    const std::optional<std::set<ColumnId>> found = search.run(table, columns, with_negative_zero);
    std::vector<std::string> names;
    for (const auto& [column, longest] : columns) {
      names.push_back(table.column(column)->name);
      if (!found || !found->contains(column)) continue;
      // A filter may well keep those rows away.
      (view->filter ? findings.advice : findings.obstacles)
          .push_back(describe_unfit_values(table, *table.column(column), longest, sink.name));
    }
    if (!found) unsearched.push_back(fmt::format("{} ({})", table.name.text(), join(names, ", ")));
  }
  if (unsearched.empty()) return;
  const size_t more = unsearched.size() - std::min(unsearched.size(), kMostUnsearchedNamed);
  unsearched.resize(unsearched.size() - more);
  findings.advice.push_back(
      fmt::format("these columns can have values that the target cannot hold, and could not be searched to the end: "
                  "{}{}. The sink halts at "
                  "such a value, unless the rule `unfit` maps it",
                  join(unsearched, ", "), more == 0 ? "" : fmt::format(", and those of {} more tables", more)));
}

}  // namespace fanlog
