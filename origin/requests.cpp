#include "origin/requests.h"

#include <algorithm>

#include "support/error.h"
#include "support/log.h"
#include "support/text.h"
#include "topology/document.h"

namespace fanlog {
namespace {

constexpr std::chrono::minutes kForgetAfter{5};

Shape shape_of(const std::string& sink, const std::string& stream, const Topology& topology, const Catalog& catalog) {
  return project(catalog, topology.node(stream).rules, topology.node(sink).rules);
}

bool is_or_lies_within(const Table* table, const std::string& name, const Catalog& catalog) {
  for (; table != nullptr; table = catalog.table(table->partition_of)) {
    if (table->name.text() == name) return true;
  }
  return false;
}

Event reload_order(const ControlRequest& request, const std::string& stream, const StreamScheme& scheme) {
  const std::vector<std::string> sinks = scheme.topology.sinks_of(stream);
  if (std::find(sinks.begin(), sinks.end(), request.sink) == sinks.end()) {
    throw UsageError("{} is not a sink of {} in the running scheme; `fanlog activate` adds it", request.sink, stream);
  }
  if (request.tables.empty()) return Restatement{scheme.catalog.restate(), scheme.document, true};

  const Shape shape = shape_of(request.sink, stream, scheme.topology, scheme.catalog);
  TableReload order;
  for (const std::string& name : request.tables) {
    const size_t before = order.tables.size();
    for (const auto& [id, view] : shape.tables) {
      if (is_or_lies_within(&view->table(), name, scheme.catalog)) order.tables.push_back(id);
    }
    if (order.tables.size() == before) {
      throw UsageError("{} keeps no table {}; name it as the source does, as schema.name", request.sink, name);
    }
  }
  return order;
}

}  // namespace

ControlReply Requests::ask(const ControlRequest& request) {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& entry) { return now - entry.second.asked_at > kForgetAfter; });
  Entry& entry = entries_.try_emplace(request.id, Entry{.request = request}).first->second;
  entry.asked_at = now;
  return entry.reply;
}

std::vector<ControlRequest> Requests::take_new() {
  std::vector<ControlRequest> taken;
  const std::lock_guard lock(mutex_);
  for (auto& [id, entry] : entries_) {
    if (!std::exchange(entry.under_way, true)) taken.push_back(entry.request);
  }
  return taken;
}

void Requests::retry(uint64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  if (found != entries_.end() && found->second.reply.pending) found->second.under_way = false;
}

void Requests::carry_out(const ControlRequest& request, LiveWriter& live, uint64_t epoch) {
  if (live.scheme().in_doubt) return retry(request.id);
  ControlReply reply{.epoch = epoch};
  if (request.kind == ControlRequest::Kind::Reload) {
    try {
      live.announce(reload_order(request, live.stream(), live.scheme()), {sink_id(request.sink)});
      log::info("ordered {} to load {} again", request.sink,
                request.tables.empty() ? "every table" : join(request.tables, ", "));
    } catch (const UsageError& refusal) {
      reply.error = refusal.what();
    }
  }
  reply.frame = live.lane().mark();
  live.sync();
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(request.id); found != entries_.end()) found->second.reply = reply;
}

ControlReply preview(const std::string& document, const std::string& stream, const StreamScheme& running) {
  const Topology topology = read_document(document);
  std::set<std::string> lines;
  std::vector<std::string> problems;
  for (const std::string& sink : topology.sinks_of(stream)) {
    const Shape shape = shape_of(sink, stream, topology, running.catalog);
    for (const auto& [id, view] : shape.tables) {
      if (!view->problem.empty()) problems.push_back(fmt::format("{}: {}", sink, view->problem));
      if (view->awaits_old_rows && view->table().holds_rows) {
        lines.insert(fmt::format("{}: sets the replica identity of {} to FULL, as a rule needs its old rows", stream,
                                 view->table().name.text()));
      }
    }
    for (const std::string& warning : rule_warnings(shape, topology.node(sink).rules)) {
      if (!running.in_doubt) lines.insert(fmt::format("{}: {}", sink, warning));
    }
  }
  return {.error = join(problems, "; "), .lines = {lines.begin(), lines.end()}};
}

}  // namespace fanlog
