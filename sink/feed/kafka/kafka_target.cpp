#include "sink/feed/kafka/kafka_target.h"

#include "sink/feed/envelope/json_encoder.h"
#include "sink/feed/kafka/avro_encoder.h"
#include "sink/feed/kafka/record_topic.h"
#include "sink/feed/kafka/table_channel.h"
#include "support/error.h"

namespace fanlog {
namespace {

// This record is written once, before all others. If the topic wrongly deletes old messages, it is the first to go, so
// its absence reveals the loss.
const std::string kSettingsRecord = "kafka/settings";
const std::string kInstanceRecord = "kafka/instance";

kafka::Cluster cluster_of(const TargetOptions& options, const kafka::Settings& settings) {
  return {options.url.substr(kafka::kScheme.size()), settings.properties, options.interrupted};
}

std::string record_topic_name(const std::string& stream, const std::string& sink) {
  return fmt::format("__fanlog.{}.{}", stream, sink);
}

// A client that takes no part in the sink's transactions.
kafka::Producer bystander(const TargetOptions& options, const kafka::Settings& settings) {
  kafka::Cluster cluster = cluster_of(options, settings);
  cluster.properties.erase("transactional.id");
  return {cluster, ""};
}

// Lists the settings that the topics' messages depend on.
std::string describe_settings(const kafka::Settings& settings) {
  const std::string load_topic =
      settings.load_topic.empty() ? "" : fmt::format(R"(, load_topic = "{}")", settings.load_topic);
  return fmt::format(R"(format = "{}", topic = "{}"{}, scheme_topic = "{}")", settings.avro ? "avro" : "json",
                     settings.topic, load_topic, settings.scheme_topic);
}

std::string topic_name(const std::string& pattern, const std::string& stream, const std::string& sink,
                       const TableName& table) {
  return kafka::fill_topic(pattern, {{"stream", stream},
                                     {"sink", sink},
                                     {"schema", envelope::topic_name_part(table.schema)},
                                     {"table", envelope::topic_name_part(table.name)}});
}

std::vector<std::string> kafka_topics_of(const kafka::Settings& settings, const std::string& stream,
                                         const std::string& sink, const TableName& table) {
  std::vector<std::string> topics{topic_name(settings.topic, stream, sink, table)};
  std::string load_topic = topic_name(settings.load_topic, stream, sink, table);
  if (!load_topic.empty() && load_topic != topics.front()) topics.push_back(std::move(load_topic));
  return topics;
}

class KafkaOutlet final : public envelope::Outlet {
 public:
  KafkaOutlet(const TargetOptions& options, const std::string& stream, const kafka::Settings& settings)
      : sink_(options.sink),
        stream_(stream),
        settings_(settings),
        producer_(cluster_of(options, settings),
                  settings.exactly_once ? fmt::format("fanlog.{}.{}", stream, sink_) : ""),
        record_topic_(cluster_of(options, settings), producer_, record_topic_name(stream, sink_)),
        scheme_topic_(producer_.client(), topic_name(settings.scheme_topic, stream, sink_, {})) {
    if (settings.avro) registry_.emplace(settings.schema_registry, options.interrupted);
  }

  void require_instance(const std::string& instance) {
    const envelope::Records records = record_topic_.peek();
    const auto found = records.find(kInstanceRecord);
    if (found == records.end() || found->second == instance) return;
    throw Error(Remedy("Stop it, or start it again to take over"),
                "another instance of {} has taken over, and this one is fenced", sink_);
  }

  void take_over(const std::string& instance) {
    producer_.fence_others();
    records_ = record_topic_.recover();
    envelope::RecordChanges changes{{kInstanceRecord, instance}};
    if (records_.empty()) changes[kSettingsRecord] = describe_settings(settings_);
    if (!records_.empty()) require_same_settings();
    scheme_topic_.ensure(1);
    begin();
    commit(changes);
  }

  envelope::Records take_records() override { return std::move(records_); }
  void begin() override { producer_.begin(); }
  void await_delivery() override { producer_.await_delivery(); }

  void commit(const envelope::RecordChanges& changes) override {
    record_topic_.write(changes);
    producer_.commit();
  }

  std::vector<std::string> topics_of(const TableName& table) const override {
    return kafka_topics_of(settings_, stream_, sink_, table);
  }

  std::unique_ptr<envelope::Channel> open_channel(const envelope::Layout& layout) override {
    const auto make_encoder = [&](const std::string& topic) -> std::unique_ptr<envelope::Encoder> {
      if (topic == scheme_topic_.name()) {
        throw Error("{} would go to the scheme's topic {}; give the table a `rename`", layout.name.text(), topic);
      }
      if (registry_) return kafka::make_avro_encoder(stream_, layout, *registry_, topic);
      return std::make_unique<envelope::JsonEncoder>(stream_, layout);
    };
    return std::make_unique<kafka::TableChannel>(producer_, topics_of(layout.name), !layout.key.empty(), make_encoder);
  }

  void put_scheme_change(TableId table, std::string_view json) override {
    producer_.send(scheme_topic_, {.key = fmt::format(R"({{"id":{}}})", table), .value = json, .partition = 0});
  }

 private:
  void require_same_settings() const {
    const auto found = records_.find(kSettingsRecord);
    if (found == records_.end()) {
      throw Error(Remedy("Run `fanlog teardown {}` to start over", sink_),
                  "{} has lost records, as it does without cleanup.policy=compact", record_topic_name(stream_, sink_));
    }
    if (found->second == describe_settings(settings_)) return;
    throw Error(Remedy("Put that back, or run `fanlog teardown {}` to start over", sink_),
                "the topics were written with {}", found->second);
  }

  std::string sink_;
  std::string stream_;
  kafka::Settings settings_;
  kafka::Producer producer_;
  kafka::RecordTopic record_topic_;
  kafka::Topic scheme_topic_;
  std::optional<kafka::Registry> registry_;
  envelope::Records records_;
};

}  // namespace

KafkaTarget::KafkaTarget(std::string stream, kafka::Settings settings)
    : stream_(std::move(stream)), settings_(std::move(settings)), instance_(fmt::format("{:x}", random_id())) {}

std::unique_ptr<envelope::Outlet> KafkaTarget::open(const TargetOptions& options) {
  auto outlet = std::make_unique<KafkaOutlet>(options, stream_, settings_);
  if (has_owned_) outlet->require_instance(instance_);
  outlet->take_over(instance_);
  has_owned_ = true;
  return outlet;
}

std::vector<std::string> KafkaTarget::check(const TargetOptions& options) const {
  try {
    kafka::Producer producer = bystander(options, settings_);
    kafka::Topic(producer.client(), record_topic_name(stream_, options.sink)).count_partitions();
    if (settings_.avro) kafka::Registry(settings_.schema_registry, options.interrupted).probe();
  } catch (const Unavailable& silence) {
    return {fmt::format("{}. Start it, or correct its address", silence.what())};
  }
  return {};
}

Rehearsal KafkaTarget::rehearse(const std::string& sink, const ExpectedLoad& load) const {
  return envelope::rehearse(load,
                            [&](const TableName& table) { return kafka_topics_of(settings_, stream_, sink, table); });
}

void KafkaTarget::teardown(const TargetOptions& options) const {
  kafka::Producer producer = bystander(options, settings_);
  kafka::Topic(producer.client(), record_topic_name(stream_, options.sink)).remove();
}

}  // namespace fanlog
