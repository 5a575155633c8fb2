#include "relay/proposals/block_request.h"

#include <catch2/catch.hpp>
#include <vector>

namespace fanlog::test {
namespace {

TEST_CASE("a request for a block of keys holds only as its sink has signed it", "[writes]") {
  const SecretKey sink(Bytes32{1});
  const BlockRequest request{"pg_class:7", 5, 1000};
  const BlockRequest sent = sign_block_request(request, "hq", "till", sink);
  CHECK((verify_block_request(sent, "hq", "till", sink.public_key()) == request));
  CHECK(!verify_block_request(sent, "eu", "till", sink.public_key()));
  CHECK(!verify_block_request(sent, "hq", "bar", sink.public_key()));
  for (const BlockRequest& other :
       std::vector<BlockRequest>{request,
                                 {sent.sequence, 6, 1000},
                                 {sent.sequence, 5, 2000},
                                 {'x' + sent.sequence, 5, 1000},
                                 sign_block_request(request, "hq", "till", SecretKey(Bytes32{3}))}) {
    CHECK(!verify_block_request(other, "hq", "till", sink.public_key()));
  }
}

}  // namespace
}  // namespace fanlog::test
