#include "tools/fanlog/check/database_check.h"

#include <algorithm>

#include "tools/fanlog/check/mask_check.h"
#include "tools/fanlog/check/unfit_check.h"
#include "tools/fanlog/check/write_check.h"
#include "tools/fanlog/client/running_catalog.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

void append(std::vector<std::string>& all, const std::vector<std::string>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

// A sink gets no table whose rules cannot hold. The look at the source names those.
Shape usable_shape(const Catalog& catalog, const NodeSpec& origin, const NodeSpec& sink) {
  const Shape whole = project(catalog, origin.rules, sink.rules);
  Shape usable = whole;
  for (const auto& [id, view] : whole.tables) {
    if (!view->problem.empty()) usable.tables.erase(id);
  }
  return usable;
}

}  // namespace

void DatabaseCheck::look_at_source(const std::string& origin, NodeFindings& findings) {
  const SourceOptions options = source_options(file_, origin);
  const SourceConnector& connector = source_connector(options.url);
  SourceFindings found = connector.check(options, file_.topology);
  append(findings.obstacles, found.obstacles);
  append(findings.advice, found.advice);
  if (found.catalog) catalogs_[origin] = std::move(found.catalog);
  if (const auto locale = connector.locale(options)) locales_[origin] = *locale;
  look_at_masks(origin, findings);
  look_at_written_tables(origin, findings);
}

void DatabaseCheck::look_at_written_tables(const std::string& origin, NodeFindings& findings) {
  for (const std::string& sink : file_.topology.sinks_of(file_.topology.node(origin).stream())) {
    if (file_.topology.node(sink).rules.writes.empty() || !catalog_of(origin)) continue;
    const WriteFindings found = look_at_writes(file_, sink, *catalog_of(origin));
    for (const std::string& problem : found.problems) findings.obstacles.push_back("for " + sink + ": " + problem);
    for (const std::string& warning : found.warnings) findings.advice.push_back("for " + sink + ": " + warning);
  }
}

// Masks follow columns by their former names, which only a running origin knows.
void DatabaseCheck::look_at_masks(const std::string& origin, NodeFindings& findings) {
  if (!has_any_mask(file_.topology)) return;
  std::optional<Answer> status;
  if (client_ != nullptr) status = client_->ask(origin, {.kind = ControlRequest::Kind::Status});
  std::optional<Catalog> catalog = status ? running_catalog(*client_, origin) : std::nullopt;
  if (!catalog) catalog = catalog_of(origin);
  if (!catalog) return;
  const Topology* running = status ? status->topology.get() : nullptr;
  for (const std::string& unmatched : find_unmatched_masks(file_.topology, origin, *catalog, running)) {
    findings.obstacles.push_back(fmt::format("{}. {}", unmatched, kRemedyForUnmatchedMask));
  }
}

void DatabaseCheck::look_at_target(const std::string& sink, NodeFindings& findings) {
  const TargetConnector& connector = target_connector(file_.database_of(sink));
  const std::vector<std::string> obstacles = connector.obstacles(file_, sink);
  append(findings.obstacles, obstacles);
  try {
    append(findings.advice, connector.advice(file_, sink));
    if (const auto locale = connector.locale(file_, sink)) locales_[sink] = *locale;
  } catch (const Error&) {
    // The obstacles say it better if the target cannot be reached.
    if (obstacles.empty()) throw;
  }
  if (obstacles.empty()) rehearse(file_.topology.node(sink), findings);
}

// If this host does not reach the source, a running origin may tell.
const std::optional<Catalog>& DatabaseCheck::catalog_of(const std::string& origin) {
  const auto [entry, is_new] = catalogs_.try_emplace(origin);
  if (is_new && client_ != nullptr) entry->second = running_catalog(*client_, origin);
  return entry->second;
}

void DatabaseCheck::rehearse(const NodeSpec& sink, NodeFindings& findings) {
  const NodeSpec& origin = file_.topology.origin_of(sink.stream());
  const std::optional<Catalog>& catalog = catalog_of(origin.name);
  ExpectedLoad load;
  if (catalog) load.shape = usable_shape(*catalog, origin, sink);
  if (locales_.contains(origin.name)) load.source_encoding = locales_.at(origin.name).encoding;
  if (!sink.rules.feed) claim_tables(sink, load.shape, findings);
  const Rehearsal rehearsal = target_connector(file_.database_of(sink.name)).rehearse(file_, sink.name, load);
  append(findings.obstacles, rehearsal.obstacles);
  append(findings.advice, rehearsal.warnings);
  if (rehearsal.is_first_load)
    look_for_unfit_values(file_, sink, load.shape, rehearsal.refuses_negative_zero, findings);
  findings.is_untried = rehearsal.is_first_load && !catalog;
}

// Each rehearsal is rolled back, so none shows a clash with another sink that has yet to load.
void DatabaseCheck::claim_tables(const NodeSpec& sink, const Shape& shape, NodeFindings& findings) {
  const std::string url = file_.database_of(sink.name);
  for (const auto& [id, view] : shape.tables) {
    const std::string& writer = writers_.try_emplace({url, view->name.text()}, sink.name).first->second;
    if (writer == sink.name) continue;
    findings.obstacles.push_back(
        fmt::format("the sink {} writes the table {} on the same target. Give one of the two another `target`, or "
                    "other names with `rename` or `rename_schemas`",
                    writer, view->name.text()));
    return;
  }
}

}  // namespace fanlog
