#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sink/feed/envelope/encoder.h"
#include "sink/feed/kafka/producer.h"

namespace fanlog::kafka {

// One table's messages, as Kafka's keys, values, tombstones and partitions.
class TableChannel final : public envelope::Channel {
 public:
  using EncoderMaker = std::function<std::unique_ptr<envelope::Encoder>(const std::string& topic)>;

  // Load rows go to the last of `topics` and changes to the first. It makes those that are missing.
  TableChannel(Producer& producer, const std::vector<std::string>& topics, bool has_key, const EncoderMaker& make);

  void put(const envelope::Message& message) override;
  bool may_hold_messages() override;

 private:
  struct Destination {
    Topic topic;
    std::unique_ptr<envelope::Encoder> encoder;
  };

  Record encode(envelope::Encoder& encoder, const envelope::Message& message);

  Producer& producer_;
  std::vector<Destination> destinations_;
  bool has_key_;
  std::string buffer_;
};

}  // namespace fanlog::kafka
