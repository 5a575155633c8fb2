#include "scheme/writes/refused_write.h"

namespace fanlog {

std::string encode_refused_writes(const RefusedWritePage& page) {
  std::string out;
  for (const RefusedWrite& write : page) {
    put_varint(out, write.id);
    put_sized(out, write.sink);
    put_signed_varint(out, write.refused_at);
    put_sized(out, write.reason);
    put_sized(out, write.detail);
    put_varint(out, write.change_count);
    put_sized(out, encode_proposal(write.proposal));
  }
  return out;
}

RefusedWritePage decode_refused_writes(std::string_view bytes) {
  RefusedWritePage page;
  for (ByteReader in(bytes); !in.done();) {
    RefusedWrite& write = page.emplace_back();
    write.id = in.varint();
    write.sink = in.sized();
    write.refused_at = in.signed_varint();
    write.reason = in.sized();
    write.detail = in.sized();
    write.change_count = in.varint();
    write.proposal = decode_proposal(in.sized());
  }
  return page;
}

}  // namespace fanlog
