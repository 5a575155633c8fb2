#include "origin/postgres/wal/temp_file_limit.h"

#include <algorithm>

namespace fanlog::pg_source {
namespace {

// The temporary file is usually smaller than the log that it comes from. For the narrowest rows from COPY it is about
// four times as large.
constexpr uint64_t kFileBytesForLogByte = 6;
constexpr uint64_t kLargestFile = uint64_t{4} << 30U;
constexpr uint64_t kSampleBytes = uint64_t{256} << 10U;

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
  return source.execute(try_to_set_limit(kLargestFile) + "; select current_setting('temp_file_limit') <> '-1'")
      .boolean();
}

void limit_temp_files(pg::Connection& source, uint64_t log_bytes) {
  source.execute(try_to_set_limit(std::min(kLargestFile, kFileBytesForLogByte * log_bytes)));
}

bool sample_outgrows_its_log(pg::Connection& source, const std::string& slot, Lsn position, uint64_t redecoding) {
  const pg::Result sample = source.execute(R"(
    select coalesce(sum(length(data)), 0)
    from pg_logical_slot_peek_binary_changes($1::text::name, $2, null, 'proto_version', '2', 'publication_names', $1))",
                                           {slot, lsn_text(position + kSampleBytes)});
  return static_cast<uint64_t>(sample.integer()) > kFileBytesForLogByte * (kSampleBytes + redecoding);
}

}  // namespace fanlog::pg_source
