#include "scheme/rules/mask_key.h"

#include <bit>

#include "support/bytes.h"
#include "support/error.h"
#include "support/keyed_hash.h"

namespace fanlog {
namespace {

using Number = MaskKey::Number;

constexpr Number kMostPermuted = Number{1} << 126U;

unsigned width_of(Number number) {
  const auto high = static_cast<uint64_t>(number >> 64U);
  return static_cast<unsigned>(high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(number)));
}

// A keyed permutation of the numbers below a count. It is a Feistel network over the fewest bits that hold them, which
// is applied again while its result is too large. That is known as cycle walking.
class Feistel {
 public:
  Feistel(const Bytes32& key, Number count, std::string_view domain)
      : key_(key),
        count_(count),
        tweak_(keyed_short_hash(key, domain)),
        low_bits_(width_of(count - 1) / 2),
        high_bits_(width_of(count - 1) - low_bits_) {}

  Number apply(Number number, bool backwards) const {
    auto low = static_cast<uint64_t>(number & ones(low_bits_));
    auto high = static_cast<uint64_t>(number >> low_bits_);
    do {
      for (unsigned step = 0; step < kRounds; ++step) {
        const unsigned round = backwards ? kRounds - 1 - step : step;
        if (round % 2 == 0) {
          high ^= mix(round, low) & ones(high_bits_);
        } else {
          low ^= mix(round, high) & ones(low_bits_);
        }
      }
      number = (Number{high} << low_bits_) | low;
    } while (number >= count_);
    return number;
  }

 private:
  static constexpr unsigned kRounds = 10;

  static uint64_t ones(unsigned bits) { return static_cast<uint64_t>((Number{1} << bits) - 1); }

  uint64_t mix(unsigned round, uint64_t half) const {
    std::array<char, 2 * sizeof(uint64_t) + 1> bytes{};
    for (size_t i = 0; i < sizeof(uint64_t); ++i) {
      bytes[i] = static_cast<char>(tweak_ >> (8 * i));
      bytes[sizeof(uint64_t) + i] = static_cast<char>(half >> (8 * i));
    }
    bytes.back() = static_cast<char>(round);
    return keyed_short_hash(key_, view(bytes));
  }

  const Bytes32& key_;
  Number count_;
  uint64_t tweak_;
  unsigned low_bits_;
  unsigned high_bits_;
};

}  // namespace

MaskKey::MaskKey(const SecretKey& origin_key)
    : digest_key_(keyed_hash(origin_key.seed(), "fanlog mask digests")),
      round_key_(keyed_hash(origin_key.seed(), "fanlog mask rounds")),
      id_(view(keyed_hash(origin_key.seed(), "fanlog mask id"))) {}

// The permutation puts the numbers in a secret ring, and each becomes its successor there.
Number MaskKey::permute(Number number, Number count, std::string_view domain) const {
  FANLOG_ASSERT(number < count);
  const Feistel ring(round_key_, count, domain);
  const Number next = ring.apply(number, false) + 1;
  return ring.apply(next == count ? 0 : next, true);
}

void MaskKey::scramble(std::span<Digit> digits, std::string_view domain) const {
  std::string description(domain);
  for (const Digit& digit : digits) put_varint(description, digit.base);
  Number number = 0;
  Number count = 1;
  for (const Digit& digit : digits) {
    if (__builtin_mul_overflow(count, Number{digit.base}, &count) || count > kMostPermuted) {
      for (const Digit& each : digits) put_varint(description, each.value);
      return draw(digits, description);
    }
    number = number * digit.base + digit.value;
  }
  number = permute(number, count, description);
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    digit->value = static_cast<uint32_t>(number % digit->base);
    number /= digit->base;
  }
}

void MaskKey::draw(std::span<Digit> digits, std::string_view bytes) const {
  // The second half of the digest goes into the message, since the short hash takes only the first as its key.
  const Hash digest = keyed_hash(digest_key_, bytes);
  Hash message = digest;
  for (size_t place = 0; place < digits.size(); ++place) {
    message[0] = static_cast<char>(place);
    message[1] = static_cast<char>(place >> 8U);
    digits[place].value = static_cast<uint32_t>(keyed_short_hash(digest, view(message)) % digits[place].base);
  }
}

}  // namespace fanlog
