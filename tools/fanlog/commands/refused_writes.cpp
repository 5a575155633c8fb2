#include "tools/fanlog/commands/refused_writes.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "scheme/writes/overwritten_reason.h"
#include "support/text/timestamps.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/cli/shown_rows.h"
#include "tools/fanlog/client/conflict_client.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/names.h"

namespace fanlog {
namespace {

constexpr size_t kMostShownChanges = 20;
constexpr std::chrono::minutes kPatienceWithRetries{30};

std::string_view word_for(Operation operation) {
  if (operation == Operation::Insert) return "insert";
  return operation == Operation::Update ? "update" : "delete";
}

JsonValue proposed_row_json(const ProposedLayout& layout, Row row) {
  if (row.empty()) return nullptr;
  JsonValue columns = JsonValue::object();
  ByteReader cells(row);
  for (const std::string& name : layout.column_names) {
    const Cell cell = take_cell(cells);
    columns[name] = cell.is_null() ? JsonValue() : JsonValue(cell.bytes);
  }
  return columns;
}

void print_refused_json(const RefusedWrite& refused, bool is_first) {
  JsonValue changes = JsonValue::array();
  for (const ProposedChange& change : refused.proposal.changes) {
    const ProposedLayout& layout = refused.proposal.layouts[change.layout];
    changes.push_back({{"table", layout.table_name},
                       {"operation", word_for(change.operation)},
                       {"before", proposed_row_json(layout, change.before)},
                       {"after", proposed_row_json(layout, change.after)}});
  }
  std::string line = json_line({{"id", refused.id},
                                {"sink", refused.sink},
                                {"committed_at", format_timestamp(refused.proposal.time)},
                                {"refused_at", format_timestamp(refused.refused_at)},
                                {"reason", refused.reason},
                                {"detail", refused.detail},
                                {"change_count", refused.change_count},
                                {"changes", changes}});
  line.pop_back();
  fmt::print("{}{}", is_first ? "" : ",", line);
}

void print_refused(const RefusedWrite& refused) {
  const Proposal& proposal = refused.proposal;
  const bool is_overwrite = refused.reason == kOverwrittenReason;
  say("{}: {} {}, committed {}: {}{}", refused.sink, is_overwrite ? "overwrite" : "refused write", refused.id,
      format_timestamp(proposal.time), refused.detail, is_overwrite ? ". This would undo that:" : "");
  const size_t count = std::min(proposal.changes.size(), kMostShownChanges);
  for (size_t i = 0; i < count; ++i) {
    const ProposedChange& change = proposal.changes[i];
    const ProposedLayout& layout = proposal.layouts[change.layout];
    say("    {} {}: {}{}{}", word_for(change.operation), layout.table_name,
        shown_row(proposed_row_json(layout, change.before)), change.operation == Operation::Update ? " -> " : "",
        shown_row(proposed_row_json(layout, change.after)));
  }
  if (refused.change_count > count) say("    and {} more changes", refused.change_count - count);
}

struct ListedOrigin {
  std::string name;
  uint64_t listed = 0;
  // So many of those are no refusals.
  uint64_t overwrites = 0;
  std::string error;
};

void print_origin_summary(const ListedOrigin& origin) {
  if (!origin.error.empty()) {
    return say("{}: refused writes NOT LISTED{}: {}", origin.name, origin.listed == 0 ? "" : " in full", origin.error);
  }
  if (origin.overwrites > 0) {
    say("{}: {} overwrite{} under \"copy-wins\". `fanlog conflicts --retry ID` undoes one.", origin.name,
        origin.overwrites, origin.overwrites == 1 ? "" : "s");
  }
  const uint64_t refused = origin.listed - origin.overwrites;
  if (refused == 0) return say("{}: no refused writes", origin.name);
  say("{}: {} refused write{}. `fanlog conflicts --retry ID` tries one again, and `--dismiss ID` drops it.",
      origin.name, refused, refused == 1 ? "" : "s");
}

// A sink that has lost its `writes` may still have refusals on record, so the origins are asked about those.
std::set<std::string> streams_with_writes(const TopologyFile& file) {
  std::set<std::string> streams;
  for (const auto& [name, spec] : file.topology.nodes) {
    if (!spec.rules.writes.empty()) streams.insert(spec.stream());
  }
  std::vector<std::string> others = file.topology.origins();
  std::erase_if(others, [&](const std::string& name) { return streams.contains(file.topology.node(name).stream()); });
  if (others.empty() || !is_operator(file)) return streams;
  ClusterClient client(file);
  for (const auto& [origin, answer] : client.ask_all(others, {.kind = ControlRequest::Kind::Status})) {
    for (const NodeReport& report : answer.reply.reports) {
      if (!report.role.writes.refused.empty()) streams.insert(report.stream);
    }
  }
  return streams;
}

// The sinks by their origins, for those streams.
std::map<std::string, std::vector<std::string>> by_writable_origin(const TopologyFile& file,
                                                                   const std::vector<std::string>& sinks) {
  const std::set<std::string> streams = streams_with_writes(file);
  std::map<std::string, std::vector<std::string>> origins;
  for (const std::string& sink : sinks) {
    const NodeSpec* spec = file.topology.find(sink);
    if (spec == nullptr || !streams.contains(spec->stream())) continue;
    origins[file.topology.origin_of(spec->stream()).name].push_back(sink);
  }
  return origins;
}

// Empty for "all".
std::vector<uint64_t> parse_write_ids(const std::vector<std::string>& texts) {
  if (texts == std::vector<std::string>{"all"}) return {};
  std::vector<uint64_t> ids;
  for (const std::string& text : texts) {
    const char* end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, ids.emplace_back());
    if (failure == std::errc() && stop == end && ids.back() != 0) continue;
    throw UsageError("{} is not the id of a refused write. Give one that `fanlog conflicts` lists, or `all` alone.",
                     shown(text));
  }
  return ids;
}

}  // namespace

bool list_refused_writes(const TopologyFile& file, const std::vector<std::string>& sinks, bool as_json) {
  JsonValue origins = JsonValue::array();
  bool is_first = true;
  bool is_whole = true;
  if (as_json) fmt::print(",\"refused\":[");
  for (const auto& [name, its_sinks] : by_writable_origin(file, sinks)) {
    ListedOrigin origin{name};
    try {
      ConflictClient client(file, name, its_sinks);
      for (uint64_t after = 0;;) {
        const RefusedWritePage page = client.read_refused(name, after);
        if (page.empty() || page.back().id <= after) break;
        for (const RefusedWrite& refused : page) {
          as_json ? print_refused_json(refused, std::exchange(is_first, false)) : print_refused(refused);
          if (refused.reason == kOverwrittenReason) ++origin.overwrites;
        }
        origin.listed += page.size();
        after = page.back().id;
      }
    } catch (const Error& failure) {
      origin.error = failure.what();
      is_whole = false;
    }
    if (!as_json) print_origin_summary(origin);
    origins.push_back({{"name", name}, {"listed", origin.listed}, {"error", text_or_null(origin.error)}});
  }
  std::string line = json_line(origins);
  line.pop_back();
  if (as_json) fmt::print("],\"origins\":{}", line);
  return is_whole;
}

int settle_refused_writes(const ConflictsOptions& options) {
  const bool retries = !options.retry.empty();
  const std::vector<uint64_t> ids = parse_write_ids(retries ? options.retry : options.dismiss);
  OrderClient orders(options.config, kPatienceWithRetries);
  const std::set<std::string> chosen = orders.choose_sinks(options.sinks);
  const std::map<std::string, std::vector<std::string>> origins =
      by_writable_origin(orders.client().file(), {chosen.begin(), chosen.end()});
  if (origins.empty()) throw UsageError("none of these sinks has `writes`, so none has refused writes.");
  if (origins.size() > 1 && !ids.empty()) {
    throw UsageError("each origin counts its refused writes by itself. Name the sink too, as in `fanlog conflicts {}`.",
                     origins.begin()->second.front());
  }
  int status = 0;
  for (const auto& [origin, sinks] : origins) {
    const ControlRequest request{
        .kind = retries ? ControlRequest::Kind::RetryWrites : ControlRequest::Kind::DismissWrites,
        .id = random_id(),
        .sinks = sinks,
        .writes = ids};
    const ControlReply reply = orders.client().insist(origin, request, orders.deadline()).reply;
    if (!reply.error.empty()) throw Error("{} refuses: {}", origin, reply.error);
    say("{}: {} refused write{} {}.", origin, reply.total_bytes, reply.total_bytes == 1 ? "" : "s",
        retries ? "applied" : "dismissed");
    for (const std::string& line : reply.lines) say("{}: {}", origin, line);
    if (!reply.lines.empty()) status = 1;
  }
  return status;
}

}  // namespace fanlog
