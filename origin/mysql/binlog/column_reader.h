#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "origin/mysql/binlog/table_map.h"
#include "origin/mysql/values/charsets.h"
#include "origin/mysql/values/format.h"
#include "support/bytes.h"

namespace fanlog::mysql_source {

// Reads the values of one column from row images.
class ColumnReader {
 public:
  explicit ColumnReader(const LoggedColumn& column);

  // Call this once before `print`. The table map says how a value is stored, and `form` only tells apart the types that
  // the log shows alike, such as UUID and BINARY(16).
  void prepare_to_print(const LoggedColumn& column, Form form, Charsets& charsets);

  bool is_json() const { return type_ == LoggedType::Json; }

  // Takes a value as it is stored, without the length that may come before it.
  std::string_view take(ByteReader& image) const;
  // Returns the stream's text if that is a part of `stored` or of this object. Otherwise appends it to `out`. Throws an
  // UnreadableValue if there is none.
  std::optional<std::string_view> print(std::string_view stored, std::string& out) const;

 private:
  std::optional<std::string_view> print_string(std::string_view stored, std::string& out) const;
  std::optional<std::string_view> print_compressed(std::string_view stored, std::string& out) const;
  std::string_view label(uint64_t index) const;
  void append_set(uint64_t members, std::string& out) const;
  void append_temporal(std::string_view stored, std::string& out) const;

  LoggedType type_;
  uint32_t size_;
  uint8_t scale_;
  bool is_unsigned_;
  // If `length_bytes_` is 0, every value has `fixed_bytes_`.
  size_t length_bytes_ = 0;
  size_t fixed_bytes_ = 0;

  Form form_ = Form::Bytes;
  // It is null unless the column holds text.
  Charset* charset_ = nullptr;
  // In UTF-8.
  std::vector<std::string> labels_;
};

}  // namespace fanlog::mysql_source
