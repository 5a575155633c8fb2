#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace fanlog::pg_source {

// Checks two bulk reads from one position, of which the second goes further. The messages that the second repeats are
// skipped, which is safe only if they prove to be the same as those of the first.
class RepeatedHead {
 public:
  enum class Verdict { New, Repeat, Differs };

  void begin_second_read() { is_second_ = true; }

  Verdict judge(std::string_view message) {
    if (!is_second_) first_.add(message);
    if (!is_second_ || second_.count == first_.count) return agrees() ? Verdict::New : Verdict::Differs;
    second_.add(message);
    return Verdict::Repeat;
  }

  // Ask this at the end of a read.
  bool agrees() const { return !is_second_ || second_ == first_; }

 private:
  struct Digest {
    uint64_t count = 0;
    uint64_t hash = 0;

    // The source describes a table or a type again whenever its cache was flushed, as by an ANALYZE.
    void add(std::string_view message) {
      if (message.starts_with('R') || message.starts_with('Y')) return;
      ++count;
      hash = XXH3_64bits_withSeed(message.data(), message.size(), hash);
    }
    bool operator==(const Digest&) const = default;
  };

  Digest first_;
  Digest second_;
  bool is_second_ = false;
};

}  // namespace fanlog::pg_source
