#include <catch2/catch.hpp>

#include "tests/topology/folder.h"

namespace fanlog::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

TEST_CASE("a key pair is private and is made once") {
  const TempDir dir;
  const fs::path keys = dir.path() / "keys";
  CHECK_FALSE(read_public_key(keys, "hq"));
  CHECK_THROWS_WITH(read_secret_key(keys, "hq"), Contains("fanlog keys"));
  REQUIRE(create_key_pair(keys, "hq"));
  const PublicKey key = read_secret_key(keys, "hq").public_key();
  CHECK(fs::status(keys / "hq.key").permissions() == fs::perms(0600));
  CHECK_FALSE(create_key_pair(keys, "hq"));
  CHECK(read_public_key(keys, "hq") == key);

  SECTION("a lost public key is derived again") {
    fs::remove(keys / "hq.pub");
    CHECK(create_key_pair(keys, "hq"));
    CHECK(read_public_key(keys, "hq") == key);
  }
  SECTION("a public key alone belongs to another host") {
    fs::remove(keys / "hq.key");
    CHECK_FALSE(create_key_pair(keys, "hq"));
    CHECK_THROWS_WITH(read_secret_key(keys, "hq"), Contains("on the host that made hq.pub"));
  }
  SECTION("a secret key that others can read is refused") {
    fs::permissions(keys / "hq.key", fs::perms(0640));
    CHECK_THROWS_WITH(read_secret_key(keys, "hq"), Contains("chmod 600"));
  }
  SECTION("a secret key does not pass for a public one") {
    put_contents(keys / "hq.pub", contents_of(keys / "hq.key"));
    CHECK_THROWS_AS(read_public_key(keys, "hq"), UsageError);
  }
  SECTION("a key that was cut short is refused") {
    put_contents(keys / "hq.pub", contents_of(keys / "hq.pub").substr(0, 40));
    CHECK_THROWS_AS(read_public_key(keys, "hq"), UsageError);
  }
  SECTION("a pasted key may have other line ends") {
    put_contents(keys / "hq.pub", " " + contents_of(keys / "hq.pub") + "\r\n");
    CHECK(read_public_key(keys, "hq") == key);
  }
}

TEST_CASE("two nodes cannot share a key") {
  const Folder folder;
  folder.read_with_keys(kOrigin);
  fs::copy_file(folder.path() / "keys/hq.pub", folder.path() / "keys/till.pub");
  CHECK_THAT(folder.refusal(kOrigin + sink("till", "'hq'")), Contains("are the same key"));
}

}  // namespace
}  // namespace fanlog::test
