#include "relay/proposals/block_request.h"

#include <string>

#include "support/bytes.h"
#include "support/text/ascii.h"

namespace fanlog {
namespace {

std::string block_request_message(const BlockRequest& request, std::string_view stream, std::string_view sink) {
  std::string message = "fanlog block request 1:";
  for (const std::string_view text : {stream, sink, std::string_view(request.sequence)}) put_sized(message, text);
  put_varint(message, request.attempt);
  put_varint(message, request.count);
  return message;
}

}  // namespace

BlockRequest sign_block_request(BlockRequest request, std::string_view stream, std::string_view sink,
                                const SecretKey& key) {
  const Signature signature = key.sign(block_request_message(request, stream, sink));
  request.sequence += to_hex(view(signature));
  return request;
}

std::optional<BlockRequest> verify_block_request(BlockRequest request, std::string_view stream, std::string_view sink,
                                                 const PublicKey& signer) {
  Signature signature{};
  if (request.sequence.size() < 2 * signature.size()) return std::nullopt;
  const size_t key_size = request.sequence.size() - 2 * signature.size();
  if (!ascii::decode_hex(std::string_view(request.sequence).substr(key_size), signature.data())) return std::nullopt;
  request.sequence.resize(key_size);
  if (!signer.verifies(block_request_message(request, stream, sink), view(signature))) return std::nullopt;
  return request;
}

}  // namespace fanlog
