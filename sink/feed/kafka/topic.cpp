#include "sink/feed/kafka/topic.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "support/error.h"

namespace fanlog::kafka {
namespace {

constexpr size_t kLongestTopicName = 249;
constexpr int kRequestMilliseconds = 2000;

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// Sends a request about one topic. `harmless` is the answer that says that there was nothing to do.
void administer(Client& client, const std::string& doing, rd_kafka_resp_err_t harmless,
                const std::function<void(rd_kafka_queue_t*)>& send) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client.handle()), rd_kafka_queue_destroy);
  send(queue.get());
  Owned<rd_kafka_event_t> reply(nullptr, rd_kafka_event_destroy);
  client.insist(doing, [&] {
    reply.reset(rd_kafka_queue_poll(queue.get(), 100));
    return reply ? RD_KAFKA_RESP_ERR_NO_ERROR : RD_KAFKA_RESP_ERR__TIMED_OUT;
  });
  if (const int code = rd_kafka_event_error(reply.get()))
    client.fail(doing, code, rd_kafka_event_error_string(reply.get()));
  size_t count = 0;
  const rd_kafka_topic_result_t** results = rd_kafka_event_type(reply.get()) == RD_KAFKA_EVENT_CREATETOPICS_RESULT
                                                ? rd_kafka_CreateTopics_result_topics(reply.get(), &count)
                                                : rd_kafka_DeleteTopics_result_topics(reply.get(), &count);
  if (count != 1) client.fail(doing, RD_KAFKA_RESP_ERR__BAD_MSG);
  const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[0]);
  const char* detail = rd_kafka_topic_result_error_string(results[0]);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != harmless) client.fail(doing, code, detail == nullptr ? "" : detail);
}

const std::string& within_limit(const std::string& name) {
  if (name.size() <= kLongestTopicName) return name;
  throw Error("the topic {} is longer than Kafka's {} characters; give its table a `rename`", name, kLongestTopicName);
}

}  // namespace

Topic::Topic(Client& client, std::string name)
    : client_(client), name_(std::move(name)), handle_(client.open_topic(within_limit(name_))) {}

int Topic::count_partitions() {
  int partitions = 0;
  client_.insist("describe the topic " + name_, [&] {
    const rd_kafka_metadata_t* metadata = nullptr;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client_.handle(), 0, handle(), &metadata, kRequestMilliseconds);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return code;
    const std::unique_ptr<const rd_kafka_metadata_t, void (*)(const rd_kafka_metadata_t*)> owned(
        metadata, rd_kafka_metadata_destroy);
    if (metadata->topic_cnt != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
    code = metadata->topics->err;
    partitions = metadata->topics->partition_cnt;
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
  });
  return partitions;
}

void Topic::ensure(int partitions, const Properties& settings) {
  if (count_partitions() > 0) return;
  const std::string doing = "create the topic " + name_;
  std::array<char, 256> reason{};
  const Owned<rd_kafka_NewTopic_t> wanted(
      rd_kafka_NewTopic_new(name_.c_str(), partitions, -1, reason.data(), reason.size()), rd_kafka_NewTopic_destroy);
  if (!wanted) client_.fail(doing, RD_KAFKA_RESP_ERR__INVALID_ARG, reason.data());
  for (const auto& [key, value] : settings) rd_kafka_NewTopic_set_config(wanted.get(), key.c_str(), value.c_str());
  administer(client_, doing, RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, [&](rd_kafka_queue_t* queue) {
    rd_kafka_NewTopic_t* list = wanted.get();
    rd_kafka_CreateTopics(client_.handle(), &list, 1, nullptr, queue);
  });
  for (int tries = 0; count_partitions() == 0; ++tries) {
    if (tries == 1000) client_.fail(doing, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    client_.keep_waiting(doing, std::chrono::milliseconds(10));
  }
}

void Topic::remove() {
  const Owned<rd_kafka_DeleteTopic_t> unwanted(rd_kafka_DeleteTopic_new(name_.c_str()), rd_kafka_DeleteTopic_destroy);
  administer(client_, "delete the topic " + name_, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART,
             [&](rd_kafka_queue_t* queue) {
               rd_kafka_DeleteTopic_t* list = unwanted.get();
               rd_kafka_DeleteTopics(client_.handle(), &list, 1, nullptr, queue);
             });
}

Topic::Offsets Topic::offsets(int partition) {
  Offsets offsets;
  client_.insist("tell the offsets of " + name_, [&] {
    return rd_kafka_query_watermark_offsets(client_.handle(), name_.c_str(), partition, &offsets.first, &offsets.end,
                                            kRequestMilliseconds);
  });
  return offsets;
}

}  // namespace fanlog::kafka
