#include "origin/postgres/watch/publisher.h"

#include <algorithm>

#include "origin/postgres/catalog/capture.h"
#include "origin/stream/live_writer.h"
#include "scheme/rules/lineage.h"
#include "support/log.h"
#include "support/text/some_of.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

using Step = catalog::Publication::Step;

std::set<uint64_t> kept_tables(const StreamScheme& scheme, const Rules& rules) {
  std::set<uint64_t> kept;
  for (const auto& [id, definition] : scheme.catalog.tables()) {
    const Table& table = *definition->table;
    if (table.holds_rows && Lineage(scheme.catalog, table).is_kept(rules)) kept.insert(table.source_id);
  }
  return kept;
}

}  // namespace

void Publisher::take(CatalogWatch::News news) {
  all_are_due_ = all_are_due_ || news.of_publications;
  due_.merge(news.tables);
}

void Publisher::start_over() {
  all_are_due_ = true;
  announced_.clear();
  announcement_.reset();
}

void Publisher::try_again() {
  all_are_due_ = true;
  lock_attempt_ = Every(kRetryInterval);
}

void Publisher::step(pg::Connection& source, const std::shared_ptr<const StreamScheme>& scheme) {
  if (scheme != std::exchange(scheme_, scheme)) {
    routing_.update(*scheme_);
    awaiting_old_rows_ = routing_.awaiting_old_rows();
    if (awaiting_old_rows_.empty()) old_row_obstacles_.clear();
    if (document_ != scheme_->document) all_are_due_ = true;
    document_ = scheme_->document;
  }
  if (announcement_ && announcement_->is_under_way()) return;
  const bool was_announcing = std::exchange(announcement_, std::nullopt).has_value();
  if (all_are_due_ || !due_.empty() || was_announcing || ((schemas_are_left_ || !left_.empty()) && retry_.due())) {
    publish(source);
  }
  if (!awaiting_old_rows_.empty() && lock_attempt_.due()) log_old_rows(source);
}

void Publisher::publish(pg::Connection& source) {
  const Rules& rules = scheme_->topology.origin_of(origin_.stream).rules;
  if (all_are_due_) {
    publication_.choose(source, rules, !ddl_.polls);
    if (ddl_.setting == DdlCapture::Poll) catalog::drop_unused_triggers(source);
  }
  due_.insert(left_.begin(), left_.end());
  const std::vector<Step> steps =
      publication_.steps(source, kept_tables(*scheme_, rules), all_are_due_ ? std::nullopt : std::optional(due_));
  withheld_.clear();
  for (const Step& step : steps) {
    if (step.kind == "list") withheld_.insert(step.id);
  }
  if (!announce_gaps(steps)) return;

  all_are_due_ = schemas_are_left_ = false;
  due_.clear();
  left_.clear();
  busy_.clear();
  for (const Step& step : steps) {
    const bool is_of_table = step.kind != "narrow" && step.kind != "widen" && step.kind != "split";
    const catalog::Publication::Outcome outcome = publication_.take(source, step);
    if (outcome != catalog::Publication::Outcome::Busy) withheld_.erase(step.id);
    if (outcome == catalog::Publication::Outcome::Done) {
      announced_.erase(step.id);
      // One step may make another one due. For example, a table that leaves the publication then gets its former
      // replica identity back.
      is_of_table ? static_cast<void>(due_.insert(step.id)) : static_cast<void>(all_are_due_ = true);
    } else if (step.kind != "refuse") {
      is_of_table ? static_cast<void>(left_.insert(step.id)) : static_cast<void>(schemas_are_left_ = true);
      const bool matters = step.kind == "list" || step.kind == "identify" || step.kind == "narrow";
      if (matters && outcome == catalog::Publication::Outcome::Busy) busy_.push_back(step.name);
    }
  }
}

bool Publisher::announce_gaps(const std::vector<Step>& steps) {
  std::set<uint64_t> gaps;
  for (const Step& step : steps) {
    if (step.finds_gap() && !announced_.contains(step.id)) gaps.insert(step.id);
  }
  if (gaps.empty()) return true;
  announcement_ = origin_.markers.order(marker_writer_, [gaps](LiveWriter& live) {
    SchemeChange reload;
    for (const auto& [id, definition] : live.scheme().catalog.tables()) {
      if (gaps.contains(definition->table->source_id)) reload.change.rewritten.push_back(id);
    }
    if (!reload.change.empty()) live.announce(reload);
    live.sync();
  });
  announced_.merge(gaps);
  return false;
}

void Publisher::log_old_rows(pg::Connection& source) {
  old_row_obstacles_.clear();
  std::erase_if(awaiting_old_rows_, [&](const DefinitionPtr& definition) {
    const Table& table = *definition->table;
    for (const catalog::Publication::Facts& facts : publication_.examine(source, {table.source_id})) {
      std::string obstacle = catalog::obstacle_to_old_rows(facts, table.name.text());
      if (obstacle.empty()) continue;
      old_row_obstacles_.push_back(std::move(obstacle));
      return false;
    }
    if (!publication_.log_old_rows(source, table.source_id)) return false;
    log::info("set the replica identity of {} to FULL, as a rule needs its old rows", table.name.text());
    return true;
  });
}

std::vector<std::string> Publisher::warnings() const {
  std::vector<std::string> found = old_row_obstacles_;
  if (!busy_.empty()) found.push_back("waiting for a quiet moment to publish " + some_of(busy_));
  return found;
}

}  // namespace fanlog::pg_source
