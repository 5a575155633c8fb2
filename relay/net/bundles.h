#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "relay/net/message.h"

// Each message costs about 100 bytes of framing and encryption, and the headers of neighbours are much alike. So the
// messages that a node sends in one turn of its loop travel as one bundle, if the peer reads those. Nothing
// waits for company: bundles grow only with a backlog.
namespace fanlog::link {

// The sending end of one connection.
class Bundler {
 public:
  // Puts a message or a bundle on the wire. The bytes of `chunk`, unless it is null, follow as a second part.
  using Transmit = std::function<void(const std::string& bytes, const Chunk* chunk)>;

  explicit Bundler(Transmit transmit) : transmit_(std::move(transmit)) {}

  void on_received(const Message& message) { peer_reads_bundles_ = message.revision >= 1; }
  // It may hold the message back until `flush`.
  void send(const Message& message);
  void flush();
  bool holds_messages() const { return count_ != 0; }

 private:
  Transmit transmit_;
  bool peer_reads_bundles_ = false;
  std::string gathered_;
  size_t count_ = 0;
  // A bundle of nothing but a fast link's chunks is not compressed, which would only delay them.
  Compression compression_ = Compression::None;
};

// Gives the messages in what has come over the wire, one at a time, so that a bundle takes no more memory than a
// message.
class Unbundler {
 public:
  // The bytes must outlive it.
  Unbundler(std::string_view bytes, std::string_view attachment) : rest_(bytes), attachment_(attachment) {}
  Unbundler(const Unbundler&) = delete;
  Unbundler& operator=(const Unbundler&) = delete;

  // Nothing after the last. A chunk's bytes last as long as this object. Throws an Error if the bytes are malformed.
  std::optional<Message> next();

 private:
  void unpack();

  std::string_view rest_;
  std::string_view attachment_;
  bool has_begun_ = false;
  std::string unpacked_;
};

}  // namespace fanlog::link
