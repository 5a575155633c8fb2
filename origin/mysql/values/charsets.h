#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace fanlog::mysql_source {

// Converts the text of one character set to UTF-8.
class Charset {
 public:
  virtual ~Charset() = default;

  // Whether `text` is the same in UTF-8, so that it need not be copied.
  virtual bool is_verbatim(std::string_view text) const = 0;
  // Throws an UnreadableValue if the server knows no Unicode character for a part of `text`.
  virtual void append_utf8(std::string& out, std::string_view text) = 0;
};

// The servers' character sets differ from iconv's, and from each other's, in small ways. So the tables of all but the
// Unicode encodings come from the source itself, a page at a time, when text first needs them. One thread may use it.
class Charsets {
 public:
  // Runs a query on the source, and returns the one value that it gives. It is also called from within `append_utf8`,
  // so its connection must not be in the middle of a result.
  using Ask = std::function<std::string(const std::string& query)>;

  explicit Charsets(Ask ask) : ask_(std::move(ask)) {}

  // The results live as long as this object.
  Charset& named(const std::string& name);
  Charset& of_collation(uint32_t collation);

 private:
  Ask ask_;
  std::map<std::string, std::unique_ptr<Charset>> by_name_;
  std::map<uint32_t, Charset*> by_collation_;
};

}  // namespace fanlog::mysql_source
