#include "sink/feed/kafka/table_channel.h"

namespace fanlog::kafka {
namespace {

using envelope::Op;

// A buffer that one huge row blew up beyond this is given back.
constexpr size_t kKeptBufferBytes = size_t{1} << 20U;

}  // namespace

TableChannel::TableChannel(Producer& producer, const std::vector<std::string>& topics, bool has_key,
                           const EncoderMaker& make)
    : producer_(producer), has_key_(has_key) {
  for (const std::string& name : topics) {
    destinations_.push_back({Topic(producer.client(), name), make(name)});
    destinations_.back().topic.ensure();
  }
}

Record TableChannel::encode(envelope::Encoder& encoder, const envelope::Message& message) {
  buffer_.clear();
  if (has_key_) encoder.put_key(buffer_, message.after != nullptr ? message.after : message.before);
  const size_t key_end = buffer_.size();
  if (message.other_key != nullptr) encoder.put_key(buffer_, message.other_key);
  const size_t header_end = buffer_.size();
  encoder.put_value(buffer_, message);

  const std::string_view bytes = buffer_;
  Record record{.value = bytes.substr(header_end), .header_value = bytes.substr(key_end, header_end - key_end)};
  if (has_key_) record.key = bytes.substr(0, key_end);
  // Rows without a key have an order only if they share a partition.
  if (!has_key_) record.partition = 0;
  if (message.other_key != nullptr)
    record.header = message.op == Op::Delete ? "__debezium.newkey" : "__debezium.oldkey";
  return record;
}

void TableChannel::put(const envelope::Message& message) {
  if (message.op == Op::Truncate) {
    // A truncate is sent to every partition, because Kafka orders messages only within a partition.
    for (Destination& destination : destinations_) {
      Record record = encode(*destination.encoder, message);
      for (int partition = destination.topic.count_partitions(); partition-- > 0;) {
        record.partition = partition;
        producer_.send(destination.topic, record);
      }
    }
    return;
  }
  Destination& destination = message.op == Op::Read ? destinations_.back() : destinations_.front();
  Record record = encode(*destination.encoder, message);
  producer_.send(destination.topic, record);
  if (message.op == Op::Delete && has_key_) {
    record.value.reset();
    producer_.send(destination.topic, record);
  }
  if (buffer_.capacity() > kKeptBufferBytes) std::string().swap(buffer_);
}

bool TableChannel::may_hold_messages() {
  for (Destination& destination : destinations_) {
    for (int partition = destination.topic.count_partitions(); partition-- > 0;) {
      if (destination.topic.offsets(partition).end > 0) return true;
    }
  }
  return false;
}

}  // namespace fanlog::kafka
