#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

namespace fanlog {

// A number of one kind, such as a frame's number or a table's id. Most kinds are 64 bits wide, so as plain integers one
// could be passed for another, and the fault would show only as a wrong row.
//
// It is made from an integer only explicitly, or from an `int` so that literals stay short. It reads as its integer,
// but cannot be compared with another kind or turned into one.
template <typename Tag, std::unsigned_integral Number = uint64_t>
class Tagged {
 public:
  constexpr Tagged() = default;
  template <std::integral Integer>
  constexpr explicit(!std::same_as<Integer, int>) Tagged(Integer number) : number_(static_cast<Number>(number)) {}

  constexpr Number value() const { return number_; }
  constexpr operator Number() const { return number_; }
  friend constexpr Number format_as(Tagged tagged) { return tagged.number_; }

  constexpr Tagged& operator++() { return *this += 1; }
  constexpr Tagged& operator--() { return *this = *this - 1; }
  constexpr Tagged operator++(int) { return Tagged(number_++); }
  constexpr Tagged& operator+=(std::integral auto count) { return *this = *this + count; }
  friend constexpr Tagged operator+(Tagged from, std::integral auto count) { return Tagged(from.number_ + count); }
  friend constexpr Tagged operator-(Tagged from, std::integral auto count) { return Tagged(from.number_ - count); }

  template <typename Other, typename OtherNumber>
  requires(!std::same_as<Other, Tag>) bool operator==(Tagged<Other, OtherNumber>) const = delete;
  template <typename Other, typename OtherNumber>
  requires(!std::same_as<Other, Tag>) int operator<=>(Tagged<Other, OtherNumber>) const = delete;

 private:
  Number number_ = 0;
};

}  // namespace fanlog

template <typename Tag, typename Number>
struct std::hash<fanlog::Tagged<Tag, Number>> : std::hash<Number> {};

// Without this, the standard's default would give 0 as the largest number of every kind.
template <typename Tag, typename Number>
struct std::numeric_limits<fanlog::Tagged<Tag, Number>> : std::numeric_limits<Number> {
  static constexpr fanlog::Tagged<Tag, Number> max() { return fanlog::Tagged<Tag, Number>(~Number{0}); }
};
