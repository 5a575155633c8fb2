#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/frames/frame.h"

// What `Frame` needs of each format. Only this folder includes it.
namespace fanlog {

// The bytes of a frame, and where its parts lie in them.
class FrameLayout {
 public:
  explicit FrameLayout(std::string frame) : bytes(std::move(frame)) {}
  virtual ~FrameLayout() = default;
  // The views point into `bytes`, so it stays where it is.
  FrameLayout(const FrameLayout&) = delete;
  FrameLayout& operator=(const FrameLayout&) = delete;

  // Whether each section that is here has the hash that the signature vouches for.
  virtual bool sections_are_intact() const = 0;
  virtual bool covers(const Audience& sinks) const = 0;
  // The bytes of `Frame::only_for`, or nothing if they would be the same.
  virtual std::optional<std::string> only_for(const Audience& sinks, Proof proof) const = 0;

  std::string bytes;
  FrameHeader header;
  Hash hash{};
  size_t signature_at = 0;
  // For each of the header's sections, its stored bytes if they are here.
  std::vector<std::optional<std::string_view>> stored;
  bool is_blank = true;
};

// The writers take a header with all its sections, audiences and keys, and the sections' stored bytes in a row. They
// leave zeros in place of the signature. The readers throw an Error if the bytes are malformed.

// Format 1, in list_layout.cpp.
std::string write_list_layout(const FrameHeader& header, std::string_view sections);
std::unique_ptr<FrameLayout> read_list_layout(std::string bytes);

// Format 2, in tree_writer.cpp and tree_layout.cpp.
std::string write_tree_layout(const FrameHeader& header, std::string_view sections);
std::unique_ptr<FrameLayout> read_tree_layout(std::string bytes);

// The Cap'n Proto form of a header. Only in format 1 does it list the addressees, audiences, sections and keys.
std::string encode_header(const FrameHeader& header, FrameFormat format);
FrameHeader decode_header(std::string_view bytes, FrameFormat format);

}  // namespace fanlog
