#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "sink/feed/kafka/topic.h"

struct rd_kafka_error_s;

namespace fanlog::kafka {

struct Record {
  // An empty optional is sent as null.
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  // If this is empty, the key's hash chooses the partition.
  std::optional<int> partition;
  // A record has one header at most.
  const char* header = nullptr;
  std::string_view header_value;
};

// Sends in the background, with a bound on the bytes under way. The first message that fails is thrown by a later
// call, and the producer is of no more use.
class Producer {
 public:
  // With no `transactional_id` there are no transactions, and `commit` only awaits delivery.
  Producer(const Cluster& cluster, const std::string& transactional_id);
  ~Producer();

  Client& client() { return client_; }
  bool is_transactional() const { return is_transactional_; }

  // Ends what an earlier producer with the same id has left open, and keeps that one from writing again.
  void fence_others();
  void begin();
  void send(const Topic& topic, const Record& record);
  void await_delivery();
  void commit();

 private:
  void note_report(const rd_kafka_message_s& message);
  void note_failure(int code, std::string_view topic, size_t size);
  void throw_failure();
  [[noreturn]] void fail(std::string_view doing, int code, std::string_view detail = "") const;
  void await_room(size_t most_under_way, bool hurry);
  void transact(std::string_view doing, rd_kafka_error_s* (*call)(rd_kafka_s*, int));

  bool is_transactional_;
  bool in_transaction_ = false;
  std::optional<std::chrono::steady_clock::time_point> began_at_;
  size_t bytes_under_way_ = 0;
  int failure_code_ = 0;
  std::string failed_doing_;
  Client client_;
};

}  // namespace fanlog::kafka
