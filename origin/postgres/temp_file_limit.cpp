#include "origin/postgres/temp_file_limit.h"

namespace fanlog {
namespace {

// Hosted services give the right in ways of their own, so only trying tells. The handler keeps a refusal out of the
// server's log.
std::string try_to_set_limit(uint64_t bytes) {
  return fmt::format(R"(
    do $$ begin
      execute 'set temp_file_limit = ' ||
        (select least(nullif(reset_val::int8, -1), {}) from pg_settings where name = 'temp_file_limit');
    exception when insufficient_privilege then null;
    end $$)",
                     bytes / 1024);
}

}  // namespace

bool has_temp_file_limit(pg::Connection& source) {
  constexpr uint64_t kAnyLimit = uint64_t{1} << 32U;
  return source.execute(try_to_set_limit(kAnyLimit) + "; select current_setting('temp_file_limit') <> '-1'").boolean();
}

void limit_temp_files(pg::Connection& source, uint64_t bytes) { source.execute(try_to_set_limit(bytes)); }

}  // namespace fanlog
