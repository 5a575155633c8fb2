#include "tools/fanlog/node/connectors.h"

#include "sink/feed/jsonl/jsonl_target.h"
#include "sink/feed/kafka/kafka_target.h"
#include "sink/postgres/postgres_target.h"
#include "sink/sqlite/sqlite_target.h"
#include "topology/settings/database.h"

namespace fanlog {

TargetKind target_kind(const TopologyFile& file, const std::string& sink) {
  const std::string url = file.database_of(sink);
  const std::string stream = file.topology.node(sink).parents.begin()->first;
  if (url.starts_with(kKafkaScheme)) {
    const auto kafka = std::make_shared<KafkaTarget>(stream, file.feed_of(sink));
    return {[=](const TargetOptions& options) { return envelope::make_feed_target(stream, kafka->open(options)); },
            [=](const TargetOptions& options) { return kafka->check(options); },
            [=](const TargetOptions& options) { kafka->teardown(options); }};
  }
  if (url.starts_with(kJsonlScheme)) {
    const JsonlOptions lines{stream, file.local.at(sink).feed.rotate_at};
    return {[=](const TargetOptions& options) {
              return envelope::make_feed_target(stream, open_jsonl_outlet(options, lines));
            },
            check_jsonl_target, teardown_jsonl_target};
  }
  if (url.starts_with("sqlite:")) return {open_sqlite_target, check_sqlite_target, teardown_sqlite_target};
  return {open_postgres_target, check_postgres_target, teardown_postgres_target};
}

}  // namespace fanlog
