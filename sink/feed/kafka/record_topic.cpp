#include "sink/feed/kafka/record_topic.h"

#include <librdkafka/rdkafka.h>

#include <utility>

#include "support/error.h"

namespace fanlog::kafka {
namespace {

const std::string kIntentKey = "kafka/intent";

// Reads one partition with no consumer group.
class PartitionReader {
 public:
  PartitionReader(const Cluster& cluster, const std::string& name)
      : client_(Client::Kind::Consumer, cluster,
                {{"queued.max.messages.kbytes", "4096"}, {"fetch.wait.max.ms", "10"}, {"fetch.error.backoff.ms", "20"}},
                {{"allow.auto.create.topics", "false"},
                 {"isolation.level", "read_committed"},
                 {"enable.partition.eof", "true"},
                 {"enable.auto.commit", "false"},
                 {"auto.commit.enable", "false"}}),
        topic_(client_, name),
        doing_("give the records in " + name) {
    topic_.count_partitions();
    offsets_ = topic_.offsets(0);
    if (rd_kafka_consume_start(topic_.handle(), 0, offsets_.first) != 0) client_.fail(doing_, rd_kafka_last_error());
  }
  ~PartitionReader() { rd_kafka_consume_stop(topic_.handle(), 0); }
  PartitionReader(const PartitionReader&) = delete;
  PartitionReader& operator=(const PartitionReader&) = delete;

  // Returns false if an open transaction hid some of the records.
  bool read_into(envelope::Records& records) {
    for (client_.renew_patience();; client_.keep_waiting(doing_)) {
      const std::unique_ptr<rd_kafka_message_t, void (*)(rd_kafka_message_t*)> message(
          rd_kafka_consume(topic_.handle(), 0, 100), rd_kafka_message_destroy);
      if (!message) continue;
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return message->offset >= known_end();
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) client_.fail(doing_, message->err);
      if (message->key == nullptr) throw Error("someone else has written to {}", topic_.name());
      const std::string key(static_cast<const char*>(message->key), message->key_len);
      if (message->payload == nullptr) records.erase(key);
      if (message->payload != nullptr) records[key].assign(static_cast<const char*>(message->payload), message->len);
      client_.renew_patience();
    }
  }

 private:
  // Returns the highest end offset seen so far. A newly elected leader may briefly report a lower one in its fetch
  // responses, whereas it refuses a query of its offsets until it has caught up.
  int64_t known_end() {
    Topic::Offsets fetched;
    rd_kafka_get_watermark_offsets(client_.handle(), topic_.name().c_str(), 0, &fetched.first, &fetched.end);
    return std::max(offsets_.end, fetched.end);
  }

  Client client_;
  Topic topic_;
  std::string doing_;
  Topic::Offsets offsets_;
};

}  // namespace

RecordTopic::RecordTopic(Cluster cluster, Producer& producer, const std::string& name)
    : cluster_(std::move(cluster)), producer_(producer), topic_(producer.client(), name) {
  // Segments are kept small, because Kafka never compacts the newest one and the sink reads it at every start.
  topic_.ensure(1, {{"cleanup.policy", "compact"}, {"segment.bytes", "16777216"}, {"max.message.bytes", "16777216"}});
}

envelope::Records RecordTopic::read(bool to_the_end) {
  envelope::Records records;
  if (!PartitionReader(cluster_, topic_.name()).read_into(records) && to_the_end) {
    throw Unavailable("an earlier transaction in {} has not ended yet", topic_.name());
  }
  return records;
}

envelope::Records RecordTopic::recover() {
  envelope::Records records = read(true);
  if (const auto intent = records.extract(kIntentKey)) unfinished_ = envelope::decode_changes(intent.mapped());
  envelope::apply_changes(unfinished_, records);
  return records;
}

void RecordTopic::write(const envelope::RecordChanges& changes) {
  const bool ends_intent = !unfinished_.empty();
  envelope::RecordChanges all = changes;
  all.merge(std::exchange(unfinished_, {}));
  const bool needs_intent = !producer_.is_transactional() && (all.size() > 1 || ends_intent);
  const auto put = [&](const std::string& key, const std::optional<std::string>& value) {
    producer_.send(topic_, {.key = key, .value = value, .partition = 0});
  };
  if (!producer_.is_transactional()) producer_.await_delivery();
  if (needs_intent) {
    put(kIntentKey, envelope::encode_changes(all));
    producer_.await_delivery();
  }
  for (const auto& [key, value] : all) put(key, value);
  if (!needs_intent && !ends_intent) return;
  producer_.await_delivery();
  put(kIntentKey, std::nullopt);
}

}  // namespace fanlog::kafka
