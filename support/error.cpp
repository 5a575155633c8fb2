#include "support/error.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace fanlog {

void throw_errno(std::string_view what) {
  const int code = errno;
  throw Error("{}: {}", what, std::generic_category().message(code));
}

void assertion_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "fanlog: this is a bug, please report it: {}:{}: {}\n", file, line, condition);
  std::abort();
}

}  // namespace fanlog
