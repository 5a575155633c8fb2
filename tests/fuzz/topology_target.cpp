// The topology file, its units and addresses, and signed documents.

#include <fstream>

#include "support/error.h"
#include "support/text/units.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/target.h"
#include "tests/harness/temp_dir.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/document.h"
#include "topology/file.h"

namespace fanlog::fuzz {
namespace {

constexpr const char* kSmallFile = R"([origin.hq]
address = "hq:7400"
source = "dbname=shop"
[sink.till]
from = "hq"
target = "sqlite:till.db"
)";

constexpr const char* kFullFile = R"(data_dir = "queues"
[defaults]
max_queue = "10GiB"
when_full = "evict"
offline_ok = "12h"
[origin.hq]
address = "hq.example.org:7400"
listen = "0.0.0.0:7401"
source = "postgresql://fanlog@localhost/shop"
tables = ["public.*"]
exclude = ["public.tmp_*"]
[relay.eu]
address = "[2001:db8::1]:7400"
from = "hq"
retention = "linear"
keep = "7d"
[sink.paris]
from = ["eu", "hq"]
target = "postgresql://localhost/${PATH}"
privileges = true
rename_schemas = { public = "hq" }
[sink.paris.table."public.orders"]
rename = "sales"
where = "region = 'eu'"
exclude_columns = ["card_number"]
rename_columns = { created_at = "sold_at" }
)";

void walk(const Topology& topology) {
  for (const auto& [name, node] : topology.nodes) {
    for (const auto& [stream, parents] : node.parents) topology.sinks_beneath(name, stream);
  }
}

void parse_file(std::string_view bytes) {
  static const test::TempDir folder;
  const std::filesystem::path path = folder.path() / "fanlog.toml";
  std::ofstream(path) << bytes;
  const TopologyFile file = read_topology_file(path);
  walk(file.topology);
  FANLOG_ASSERT(read_document(sign_topology(file.topology, sample_key())).nodes == file.topology.nodes);
  for (const auto& [name, node] : file.topology.nodes) {
    if (node.role != Role::Relay) file.database_of(name);
  }
}

void parse_document(std::string_view bytes) {
  static const Topology known = sample_topology();
  const Topology topology = read_document(bytes);
  is_authentic(bytes, known);
  walk(topology);
  differences(known, topology);
}

void parse_units(std::string_view text) {
  if (const auto size = parse_size(text)) format_size(*size);
  if (const auto duration = parse_duration(text)) format_duration(*duration);
  if (const auto address = Address::parse(text)) FANLOG_ASSERT(Address::parse(address->text()) == address);
}

}  // namespace

Target topology_target() {
  return {{"file", parse_file, {kSmallFile, kFullFile}},
          {"document", parse_document, {sign_topology(sample_topology(), sample_key())}},
          {"units", parse_units, {"1.5 MiB", "10GB", "1m30s", "1.5 hours", "[::1]:7400", "hq.example.org:1"}}};
}

}  // namespace fanlog::fuzz
