#pragma once

#include <string>

#include "sink/feed/envelope/outlet.h"
#include "sink/feed/kafka/producer.h"

namespace fanlog::kafka {

// A sink's records, one message each in a compacted topic.
//
// Without transactions, several changes first go into one message under a key of their own, which a reader applies
// over the others and which is removed afterwards. So they too take effect together.
class RecordTopic {
 public:
  // Makes the topic if need be.
  RecordTopic(Cluster cluster, Producer& producer, const std::string& name);

  // Returns what was committed before the oldest open transaction.
  envelope::Records peek() { return read(false); }
  // Returns all that was committed. Call it once others are fenced, and before any `write`.
  envelope::Records recover();

  // Writes in the producer's transaction. Without one, it writes only after all messages so far are delivered.
  void write(const envelope::RecordChanges& changes);

 private:
  envelope::Records read(bool to_the_end);

  Cluster cluster_;
  Producer& producer_;
  Topic topic_;
  // The changes that a crash left half written.
  envelope::RecordChanges unfinished_;
};

}  // namespace fanlog::kafka
