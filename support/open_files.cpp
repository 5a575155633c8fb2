#include "support/open_files.h"

#include <sys/resource.h>

#include <algorithm>

#include "support/error.h"

namespace fanlog {

uint64_t raise_limit_of_open_files() {
  // A hard limit may be a billion, and some libraries do work for every possible descriptor.
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) throw_errno("cannot read the limit of open files");
  const rlimit raised{std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, kPlentyOfFiles)), limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace fanlog
