#include "scheme/rules/like.h"

#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog {

LikePattern::LikePattern(std::string_view pattern, std::string_view escape, bool counts_bytes)
    : counts_bytes_(counts_bytes) {
  if (first_character_size(escape) != escape.size()) throw Error("ESCAPE is too long; give it one character or none");
  const auto take_character = [&] {
    const std::string_view character = pattern.substr(0, first_character_size(pattern));
    pattern.remove_prefix(character.size());
    return character;
  };
  while (!pattern.empty()) {
    const std::string_view character = take_character();
    if (character == escape) {
      if (pattern.empty()) throw Error("a pattern of LIKE ends with its escape character; write that twice");
      add_literal(take_character());
    } else if (character == "%") {
      segments_.emplace_back();
      spelling_ += '%';
    } else if (character == "_") {
      add_any_character();
    } else {
      add_literal(character);
    }
  }
}

void LikePattern::add_literal(std::string_view character) {
  segments_.back().steps.back().bytes += character;
  ++segments_.back().characters;
  if (character == "%" || character == "_" || character == "\\") spelling_ += '\\';
  spelling_ += character;
}

void LikePattern::add_any_character() {
  Segment& segment = segments_.back();
  if (!segment.steps.back().bytes.empty()) segment.steps.emplace_back();
  ++segment.steps.back().any;
  ++segment.characters;
  counts_characters_ = true;
  spelling_ += '_';
}

bool LikePattern::is_boundary(std::string_view text, size_t at) const {
  return counts_bytes_ || at == text.size() || (static_cast<unsigned char>(text[at]) & 0xc0U) != 0x80;
}

size_t LikePattern::first_character_size(std::string_view text) const {
  size_t size = text.empty() ? 0 : 1;
  while (!is_boundary(text, size)) ++size;
  return size;
}

bool LikePattern::take_front(const Segment& segment, std::string_view& text) const {
  for (const Step& step : segment.steps) {
    for (size_t i = 0; i < step.any; ++i) {
      if (text.empty()) return false;
      text.remove_prefix(first_character_size(text));
    }
    if (!ascii::skip(text, step.bytes)) return false;
  }
  return true;
}

bool LikePattern::take_back(const Segment& segment, std::string_view& text) const {
  size_t start = text.size();
  for (size_t left = segment.characters; left > 0;) {
    if (start == 0) return false;
    if (is_boundary(text, --start)) --left;
  }
  std::string_view tail = text.substr(start);
  text.remove_suffix(tail.size());
  return take_front(segment, tail);
}

// The earliest match leaves the most for the segments that follow, so no later one needs a try.
bool LikePattern::take_through_first(const Segment& segment, std::string_view& text) const {
  const Step& first = segment.steps.front();
  for (;; text.remove_prefix(first_character_size(text))) {
    if (first.any == 0) {
      const size_t found = text.find(first.bytes);
      if (found == std::string_view::npos) return false;
      text.remove_prefix(found);
    }
    if (text.size() < segment.characters) return false;
    if (std::string_view rest = text; take_front(segment, rest)) {
      text = rest;
      return true;
    }
  }
}

bool LikePattern::matches(std::string_view text) const {
  if (!take_front(segments_.front(), text)) return false;
  if (segments_.size() == 1) return text.empty();
  if (!take_back(segments_.back(), text)) return false;
  for (size_t i = 1; i + 1 < segments_.size(); ++i) {
    if (!take_through_first(segments_[i], text)) return false;
  }
  return true;
}

}  // namespace fanlog
