// What a PostgreSQL source sends: COPY's text, scheme events, and the messages of pgoutput.

#include <algorithm>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "origin/postgres/wal/streamed_transactions.h"
#include "relay/node/node_host.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/harness/temp_dir.h"
#include "topology/keys.h"

namespace fanlog::fuzz {
namespace {

using namespace pg_source;

constexpr const char* kEvent =
    R"({"v":1,"transaction":9,"snapshot":"5:9:5,7","renames":true,"born":[1],"rewritten":[2],"dropped":["t3"],)"
    R"("defined":[{"key":"t1","own":true,"body":{"kind":"table","id":1,"schema":"public","name":"item","key":4,)"
    R"("logs_old_rows":true,"needs":["t2.1"],"indexes":[{"id":4,"name":"k","columns":[1],"unique":true,)"
    R"("immediate":true,"constraint":"UNIQUE"}],)"
    R"("columns":[{"id":1,"name":"int","type":"integer","base":"int4","builtin":true,)"
    R"("not_null":true,"missing":"0"},{"id":2,"name":"json","type":"mood","labels":["sad"],"text_facts":["sad"],)"
    R"("not_null":false,"order":"collated"}]}}]})";
constexpr const char* kWholeEvent = R"({"v":1,"transaction":6,"whole":{"f1":{"kind":"function"}}})";

void parse_copy(std::string_view line) {
  std::string text(line);
  std::vector<Cell> cells;
  parse_copy_line(text, 1 + static_cast<size_t>(std::count(line.begin(), line.end(), '\t')), cells);
  std::string row;
  for (const Cell cell : cells) put_cell(row, cell);
}

// One event a line, each on the catalog that those before it made.
void parse_events(std::string_view text) {
  Catalog known;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    known.apply(known.refine(pg_source::catalog::parse_event(text.substr(start, end - start), known).change));
    start = end + 1;
  }
}

// An origin's node that listens nowhere and never runs.
struct IdleOrigin {
  static TopologyFile make_file(const std::filesystem::path& folder) {
    TopologyFile file{folder / "fanlog.toml", folder / "data", folder / "keys", sample_topology()};
    file.topology.version = 0;
    create_key_pair(file.keys_dir, "hq");
    file.topology.nodes.at("hq").key = read_public_key(file.keys_dir, "hq");
    return file;
  }

  test::TempDir folder;
  NodeHost host{make_file(folder.path()), "hq"};
  Node& node = host.node();
};

// The input is a run of sized messages.
void parse_pgoutput(std::string_view bytes) {
  static IdleOrigin origin;
  origin.node.queue("hq").start_over();
  LiveWriter live(origin.node, "hq", origin.folder.path());
  live.begin_stream({.source_identity = "source"}, to_source_position(0, 0));
  Markers markers;
  RecentCommits recent;
  CatalogJournal journal;
  const std::atomic<bool> polls = false;
  PgOutput output(live, markers, recent, 1,
                  {"fanlog_hq", journal, polls, []() -> pg::Connection& { throw Unavailable("there is no source"); }});
  StreamedTransactions open(output, live.lane(), origin.folder.path(),
                            [](const auto&) { return std::vector<TransactionId>(); });
  for (ByteReader reader(bytes); !reader.done();) {
    open.read(reader.sized(), 1);
    while (open.is_replaying()) open.replay_one_message();
  }
}

std::string number(uint64_t value, size_t size) {
  std::string bytes;
  put_big_endian(bytes, value);
  return bytes.substr(sizeof value - size);
}

std::string relation(uint32_t oid, std::string_view schema, std::string_view name,
                     const std::vector<std::string>& columns) {
  std::string message = 'R' + number(oid, 4) + fmt::format("{}{}{}{}f", schema, '\0', name, '\0');
  message += number(columns.size(), 2);
  for (const std::string& column : columns) message += '\1' + column + '\0' + number(0, 8);
  return message;
}

std::string tuple(char kind, const std::vector<std::string>& values) {
  std::string bytes = kind + number(values.size(), 2);
  for (const std::string& value : values) bytes += value.empty() ? "n" : 't' + number(value.size(), 4) + value;
  return bytes;
}

std::string sample_transaction() {
  const std::string item = number(1, 4);
  std::string bytes;
  for (const std::string& message :
       {'B' + number(10, 8) + number(0, 8) + number(9, 4),
        relation(9, pg_source::catalog::kEventSchema, pg_source::catalog::kEventTable, {"event"}),
        'I' + number(9, 4) + tuple('N', {kEvent}), relation(1, "public", "item", {"int", "json"}),
        'I' + item + tuple('N', {"1", "sad"}), 'U' + item + tuple('O', {"1", "sad"}) + tuple('N', {"7", ""}),
        'D' + item + tuple('O', {"7", ""}), 'T' + number(1, 4) + '\0' + item,
        "M\1" + number(11, 8) + "fanlog" + '\0' + number(2, 4) + "42",
        'C' + number(0, 1) + number(10, 8) + number(12, 8) + number(0, 8)}) {
    put_sized(bytes, message);
  }
  return bytes;
}

// One commits early, and the other is replayed without a subtransaction.
std::string sample_open_transactions() {
  std::string bytes = sample_transaction();
  for (const uint32_t id : {20U, 30U}) {
    const std::string top = number(id, 4);
    const std::string sub = number(id + 1, 4);
    for (const std::string& message :
         {'S' + top + '\1', relation(1, "public", "item", {"int", "json"}).insert(1, top),
          'I' + sub + number(1, 4) + tuple('N', {"1", "sad"}), std::string("E"), 'A' + number(30, 4) + sub,
          'c' + top + '\0' + number(id, 8) + number(id + 1, 8) + number(0, 8)}) {
      put_sized(bytes, message);
    }
  }
  return bytes;
}

}  // namespace

Target source_target() {
  return {{"copy", parse_copy, {"1\t\\N\ta\\tb\\\\\\n\t\n"}},
          {"event", parse_events, {fmt::format("{}\n{}\n{}", kWholeEvent, kEvent, kEvent)}},
          {"pgoutput", parse_pgoutput, {sample_transaction(), sample_open_transactions()}}};
}

}  // namespace fanlog::fuzz
