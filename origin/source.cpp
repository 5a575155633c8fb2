#include "origin/source.h"

#include "origin/writes/write_session.h"

namespace fanlog {

std::unique_ptr<WriteSession> Source::connect_for_writing(const OriginContext& /*origin*/, std::stop_token /*stop*/) {
  throw Error("this kind of source takes no writes from sinks");
}

}  // namespace fanlog
