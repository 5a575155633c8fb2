#include "origin/postgres/snapshot/filter_plan.h"

#include <nlohmann/json.hpp>

#include "support/runtime/pacing.h"

namespace fanlog::pg_source {

FilterPlan plan_filter(pg::Connection& source, const std::string& name, const std::string& condition) {
  const pg::Result explained =
      source.execute(fmt::format("explain (format json) select tableoid from only {} where {}", name, condition));
  const nlohmann::json plan = nlohmann::json::parse(explained.text()).at(0).at("Plan");
  return {.rows = static_cast<uint64_t>(plan.at("Plan Rows").get<double>()),
          .uses_index = plan.at("Node Type").get<std::string>() != "Seq Scan"};
}

std::vector<uint64_t> estimate_each(pg::Connection& source, const std::string& name,
                                    const std::vector<const Filter*>& filters, const FilteredTable& table,
                                    uint64_t all_rows) {
  // The table is locked meanwhile, so the filters for which there is no time get the mean of the others.
  const Instant deadline = steady_now() + std::chrono::milliseconds(300);
  uint64_t asked = 0;
  uint64_t total = 0;
  std::vector<uint64_t> estimates;
  for (const Filter* filter : filters) {
    const std::optional<std::string> condition = condition_for({filter}, table);
    if (!condition) {
      estimates.push_back(all_rows);
    } else if (asked > 0 && steady_now() > deadline) {
      estimates.push_back(total / asked);
    } else {
      total += estimates.emplace_back(plan_filter(source, name, *condition).rows);
      ++asked;
    }
  }
  return estimates;
}

}  // namespace fanlog::pg_source
