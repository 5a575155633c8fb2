#pragma once

#include <optional>
#include <string_view>

#include "relay/control/write_report.h"
#include "support/crypto.h"

// A request for a block of keys travels in a report, which any relay on its way can change. As each block uses up
// values of the source's sequence, the sink signs it. The signature travels behind the sequence's key.
namespace fanlog {

BlockRequest sign_block_request(BlockRequest request, std::string_view stream, std::string_view sink,
                                const SecretKey& key);
// Gives the request as it was before it was signed, or nothing unless `signer` has signed it for this stream and sink.
std::optional<BlockRequest> verify_block_request(BlockRequest request, std::string_view stream, std::string_view sink,
                                                 const PublicKey& signer);

}  // namespace fanlog
