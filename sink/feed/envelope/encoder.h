#pragma once

#include <string>

#include "sink/feed/envelope/message.h"

namespace fanlog::envelope {

// Writes one table's messages in one format. Both calls append.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // This is called only for a table with a key. Without a row it writes a key with no fields, which no row has.
  virtual void put_key(std::string& out, const Cells* row) = 0;
  virtual void put_value(std::string& out, const Message& message) = 0;
};

}  // namespace fanlog::envelope
