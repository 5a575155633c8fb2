#include "tools/fanlog/targets.h"

#include "sink/postgres/postgres_target.h"
#include "sink/sqlite/sqlite_target.h"

namespace fanlog {

TargetKind target_kind(const std::string& url) {
  if (url.starts_with("sqlite:")) return {open_sqlite_target, check_sqlite_target, teardown_sqlite_target};
  return {open_postgres_target, check_postgres_target, teardown_postgres_target};
}

}  // namespace fanlog
