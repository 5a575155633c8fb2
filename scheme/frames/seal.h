#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/frames/frame.h"

// Sealed sections are encrypted under a key for each audience. Every frame carries that key, wrapped for each sink of
// the audience, so a sink needs nothing but its own key to read any frame that is meant for it.
namespace fanlog {

struct RouteKey {
  // `sinks` are the keys of the audience's sinks, in its order. A sink whose key is not known can read nothing.
  static RouteKey generate(const std::vector<std::optional<PublicKey>>& sinks);

  Bytes32 secret{};
  std::string wrapped;
};

std::string encrypt_section(std::string_view plain, const Bytes32& secret);

// A sink as a reader of frames. Only one thread may use it at a time.
class Recipient {
 public:
  // `key` gives the sink's present key. Earlier ones are remembered, for the frames that were sealed for them.
  Recipient(const std::string& sink, std::function<SecretKey()> key) : self_{sink_id(sink)}, key_(std::move(key)) {
    keys_.push_back(key_());
  }

  const Audience& self() const { return self_; }
  // Whether the section is here, and is meant for this sink.
  bool reads(const Frame& frame, size_t section) const {
    return frame.has_section(section) && frame.header().is_for(frame.header().sections[section], self_);
  }
  // Throws an Error if the section was not sealed for this sink's key.
  std::string decrypt(const FrameHeader& header, const SectionInfo& section, std::string_view sealed);

 private:
  std::optional<Bytes32> unwrap(std::string_view wrapped);

  Audience self_;
  std::function<SecretKey()> key_;
  std::vector<SecretKey> keys_;
  std::map<std::string, Bytes32, std::less<>> unwrapped_;
};

}  // namespace fanlog
