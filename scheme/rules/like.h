#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

// The pattern of a LIKE. A match never goes back past a `%`, so it takes at most the product of the two lengths.
class LikePattern {
 public:
  // Characters are those of UTF-8, unless `counts_bytes`. `escape` is one character, or empty for none. Throws an Error
  // if it is longer, or if the pattern ends with it.
  LikePattern(std::string_view pattern, std::string_view escape, bool counts_bytes);

  bool matches(std::string_view text) const;

  // The same pattern with a backslash as its escape.
  const std::string& spelling() const { return spelling_; }
  // Whether it has a `_`, whose meaning depends on the encoding.
  bool counts_characters() const { return counts_characters_; }

 private:
  // So many characters of any kind, and then these bytes.
  struct Step {
    size_t any = 0;
    std::string bytes;
  };
  // What stands between two `%`.
  struct Segment {
    std::vector<Step> steps = std::vector<Step>(1);
    size_t characters = 0;
  };

  void add_literal(std::string_view character);
  void add_any_character();
  bool is_boundary(std::string_view text, size_t at) const;
  size_t first_character_size(std::string_view text) const;

  // These three remove what they match from `text`, which is of no more use if they return false.
  bool take_front(const Segment& segment, std::string_view& text) const;
  bool take_back(const Segment& segment, std::string_view& text) const;
  bool take_through_first(const Segment& segment, std::string_view& text) const;

  bool counts_bytes_;
  bool counts_characters_ = false;
  std::vector<Segment> segments_ = std::vector<Segment>(1);
  std::string spelling_;
};

}  // namespace fanlog
