#include "origin/load/resume_token.h"

#include "support/error.h"

namespace fanlog {
namespace {

// A resume token begins with this number. A token from 0.1.0 begins with its table's id instead, and does not say in
// which order the key was read.
constexpr uint64_t kTokenWithOrder = 0;

}  // namespace

std::string make_resume_token(const SecretKey& key, TableId table, const Bookmark& bookmark) {
  std::string plain;
  put_varint(plain, kTokenWithOrder);
  put_sized(plain, bookmark.order);
  put_varint(plain, table);
  for (const std::string& value : bookmark.key) put_sized(plain, value);
  return key.encrypt(plain);
}

Bookmark read_resume_token(const SecretKey& key, TableId table, const std::string& token) {
  if (token.empty()) return {};
  const std::string plain = key.decrypt(token).value_or("");
  ByteReader reader(plain);
  Bookmark bookmark;
  if (!reader.done() && ByteReader(plain).varint() == kTokenWithOrder) {
    reader.varint();
    bookmark.order = reader.sized();
  }
  if (reader.done() || reader.varint() != table) throw Error("the origin's key changed during the load");
  while (!reader.done()) bookmark.key.emplace_back(reader.sized());
  return bookmark;
}

}  // namespace fanlog
