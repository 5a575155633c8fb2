#pragma once

#include <cstdint>
#include <string>

#include "sink/feed/kafka/client.h"

namespace fanlog::kafka {

// A handle to one topic, which must not outlive its client.
class Topic {
 public:
  Topic(Client& client, std::string name);

  const std::string& name() const { return name_; }
  rd_kafka_topic_s* handle() const { return handle_.get(); }

  // Asks the brokers, and returns 0 if there is no such topic.
  int count_partitions();
  // Makes the topic unless it is there. With -1 partitions, the brokers choose the number.
  void ensure(int partitions = -1, const Properties& settings = {});
  void remove();

  struct Offsets {
    int64_t first = 0;
    int64_t end = 0;
  };
  Offsets offsets(int partition);

 private:
  Client& client_;
  std::string name_;
  TopicHandle handle_;
};

}  // namespace fanlog::kafka
