#include <algorithm>

#include "support/text/timestamps.h"
#include "tools/fanlog/cli/json_values.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/cli/shown_rows.h"
#include "tools/fanlog/client/conflict_client.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/commands/refused_writes.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

struct ListedSink {
  std::string name;
  uint64_t listed = 0;
  std::optional<ConflictCounts> counts;
  std::string error;
};

// A user may have changed the target's table, so text that is not JSON is passed on as text.
JsonValue columns_of(const std::string& json) {
  if (json.empty()) return nullptr;
  JsonValue parsed = JsonValue::parse(json, nullptr, /*allow_exceptions=*/false);
  return parsed.is_object() ? parsed : JsonValue(json);
}

std::string shown_columns(const std::string& json) { return shown_row(columns_of(json)); }

std::string_view explain_reason(const KeptConflict& conflict) {
  const bool is_replaced = !conflict.replacement.empty();
  if (conflict.reason == "insert") return "the source inserted a row of this key";
  if (conflict.reason == "key-change") return "the source gave this key to another row";
  if (conflict.reason == "repair") return is_replaced ? "a repair overwrote it" : "a repair deleted it";
  if (conflict.reason == "load") return is_replaced ? "a load overwrote it" : "a load deleted it";
  return conflict.reason;
}

void print_conflict(const std::string& sink, const KeptConflict& conflict) {
  const std::string key = shown_columns(conflict.key);
  say("{}: {} {}{}: {}", sink, format_timestamp(conflict.time), conflict.table, key.empty() ? "" : " (" + key + ")",
      explain_reason(conflict));
  say("    lost:        {}", shown_columns(conflict.lost));
  if (!conflict.replacement.empty()) say("    replaced by: {}", shown_columns(conflict.replacement));
}

void print_summary(const ListedSink& sink) {
  if (!sink.error.empty())
    return say("{}: NOT LISTED{}: {}", sink.name, sink.listed == 0 ? "" : " in full", sink.error);
  std::string line =
      sink.listed == 0 ? "no rows kept" : fmt::format("{} row{} kept", sink.listed, sink.listed == 1 ? "" : "s");
  if (sink.counts->dropped_for_size != 0) {
    line += fmt::format("; {} dropped to stay within max_conflicts", sink.counts->dropped_for_size);
  }
  if (sink.counts->dropped_for_age != 0) {
    line += fmt::format("; {} dropped after keep_conflicts", sink.counts->dropped_for_age);
  }
  say("{}: {}", sink.name, line);
}

// Prints one JSON object piece by piece, as the rows of all sinks may not fit into memory.
class JsonListing {
 public:
  JsonListing() { fmt::print("{{\"conflicts\":["); }

  void add(const std::string& sink, const KeptConflict& conflict) {
    std::string line = json_line({{"sink", sink},
                                  {"number", conflict.number},
                                  {"time", format_timestamp(conflict.time)},
                                  {"table", conflict.table},
                                  {"reason", conflict.reason},
                                  {"key", columns_of(conflict.key)},
                                  {"lost", columns_of(conflict.lost)},
                                  {"replacement", columns_of(conflict.replacement)}});
    line.pop_back();
    fmt::print("{}{}", std::exchange(is_empty_, false) ? "" : ",", line);
  }

  static void add_sinks(const std::vector<ListedSink>& sinks) {
    JsonValue list = JsonValue::array();
    for (const ListedSink& sink : sinks) {
      list.push_back({{"name", sink.name},
                      {"listed", sink.listed},
                      {"dropped_for_size", sink.counts ? JsonValue(sink.counts->dropped_for_size) : JsonValue()},
                      {"dropped_for_age", sink.counts ? JsonValue(sink.counts->dropped_for_age) : JsonValue()},
                      {"error", text_or_null(sink.error)}});
    }
    std::string line = json_line(list);
    line.pop_back();
    fmt::print("],\"sinks\":{}", line);
  }

 private:
  bool is_empty_ = true;
};

// It ends with the newest conflict of its beginning, as more may keep coming.
ListedSink list_conflicts(ConflictClient& client, const std::string& name, std::optional<JsonListing>& json) {
  ListedSink sink{.name = name};
  try {
    for (uint64_t after = 0, newest = 1; after < newest;) {
      const ConflictPage page = client.read(name, after);
      if (!sink.counts) newest = page.counts.recorded;
      sink.counts = page.counts;
      if (page.conflicts.empty() || page.conflicts.back().number <= after) break;
      for (const KeptConflict& conflict : page.conflicts)
        json ? json->add(name, conflict) : print_conflict(name, conflict);
      sink.listed += page.conflicts.size();
      after = page.conflicts.back().number;
    }
  } catch (const Error& failure) {
    sink.error = failure.what();
  }
  if (!json) print_summary(sink);
  return sink;
}

std::vector<std::string> sinks_that_keep_rows(const Topology& topology, const std::vector<std::string>& patterns) {
  std::vector<std::string> sinks;
  for (const std::string& sink : select_sinks(topology, topology, patterns)) {
    if (!topology.node(sink).rules.feed) {
      sinks.push_back(sink);
    } else if (std::find(patterns.begin(), patterns.end(), sink) != patterns.end()) {
      throw UsageError("{} passes changes on and keeps no rows, so it has no conflicts.", sink);
    }
  }
  return sinks;
}

}  // namespace

int conflicts_command(const ConflictsOptions& options) {
  if (!options.retry.empty() || !options.dismiss.empty()) return settle_refused_writes(options);
  const TopologyFile file = read_topology_file(options.config);
  const std::vector<std::string> sinks = sinks_that_keep_rows(file.topology, options.sinks);
  std::optional<JsonListing> json;
  if (options.json) json.emplace();
  if (sinks.empty() && !json) say("None of these sinks keeps rows.");
  std::vector<ListedSink> listed;
  for (auto next = sinks.begin(); next != sinks.end();) {
    const std::vector<std::string> group(next,
                                         next + std::min<ptrdiff_t>(sinks.end() - next, ConflictClient::kMostSinks));
    next += std::ssize(group);
    ConflictClient client(file, group);
    for (const std::string& sink : group) listed.push_back(list_conflicts(client, sink, json));
  }
  if (json) JsonListing::add_sinks(listed);
  const bool has_all_refused = list_refused_writes(file, sinks, options.json);
  if (json) fmt::print("}}\n");
  return has_all_refused &&
                 std::all_of(listed.begin(), listed.end(), [](const ListedSink& sink) { return sink.error.empty(); })
             ? 0
             : 1;
}

}  // namespace fanlog
