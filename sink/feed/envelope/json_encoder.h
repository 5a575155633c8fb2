#pragma once

#include <string>
#include <vector>

#include "sink/feed/envelope/encoder.h"
#include "sink/feed/envelope/json_values.h"

namespace fanlog::envelope {

// Debezium's envelope, without the schema that Kafka Connect can put around it.
class JsonEncoder final : public Encoder {
 public:
  JsonEncoder(const std::string& stream, Layout layout);

  void put_key(std::string& out, const Cells* row) override;
  void put_value(std::string& out, const Message& message) override;

  // The message for a table that was made, changed or given up. One of the two may be null.
  static std::string scheme_change(const std::string& stream, const Layout* before, const Layout* after,
                                   const Position& position);

 private:
  void put_row(std::string& out, const Cells* row, bool is_old);
  void put_unchanged(std::string& out, const Cells& row) const;
  void put_ending(std::string& out, Op op, const Source& source) const;
  void put_table(std::string& out, const Layout* layout);

  Layout layout_;
  // `,"name":` for each field.
  std::vector<std::string> labels_;
  std::string source_start_;
  JsonValues values_;
};

}  // namespace fanlog::envelope
