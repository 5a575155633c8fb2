#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "scheme/binary_rows.h"

namespace fanlog::pg_source {

// Gathers the messages of one range's binary COPY into batches of rows.
class BinaryRowBatcher {
 public:
  // Gives a message that is valid until its next call, or nothing at the end.
  using NextMessage = std::function<std::optional<std::span<char>>()>;

  explicit BinaryRowBatcher(std::vector<BinaryColumn> columns) : batch_{std::move(columns)} {}

  // Works like TableReader::next_binary_rows.
  const BinaryRows* next(size_t bytes, const NextMessage& next_message);

  const std::vector<BinaryColumn>& columns() const { return batch_.columns; }
  // The last row of the last batch.
  std::string_view last_row() const { return batch_.bytes.substr(batch_.bytes.size() - last_row_size_); }

 private:
  BinaryRows batch_;
  std::string gathered_;
  size_t last_row_size_ = 0;
  // A row that has come and is in no batch yet.
  std::string_view waiting_;
  bool has_ended_ = false;
};

}  // namespace fanlog::pg_source
