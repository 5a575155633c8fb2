#include "sink/postgres/writes/journal.h"

#include <algorithm>

#include "sink/postgres/short_hash.h"

namespace fanlog::pg {
namespace {

constexpr size_t kJournalBytesPerStatement = size_t{8} << 20U;
constexpr int kFirstPageRows = 64;
constexpr int kLargestPageRows = 16384;

// Builds a bytea[] in the binary format.
class ByteaArray {
 public:
  void add(std::string_view element) {
    put_big_endian(elements_, static_cast<uint32_t>(element.size()));
    elements_ += element;
    ++count_;
  }

  size_t bytes() const { return elements_.size(); }

  Parameter finish() const {
    constexpr uint32_t kByteaOid = 17;
    std::string array;
    // The header has the dimensions, a flag for NULLs, the elements' type, their number and the lower bound.
    for (const uint32_t field : {1U, 0U, kByteaOid, count_, 1U}) put_big_endian(array, field);
    return Parameter::binary(array + elements_);
  }

 private:
  std::string elements_;
  uint32_t count_ = 0;
};

}  // namespace

std::string Journal::table_of(const std::string& sink) { return "fanlog.journal_" + short_hash(sink); }

Journal::Journal(Session& session, const std::string& sink) : session_(session), table_(table_of(sink)) {}

// Most entries last for a moment, so compressing them would be wasted.
std::string Journal::creation() const {
  return fmt::format(R"(
    create table if not exists {0} (key bytea primary key, value bytea not null)
    with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
    alter table {0} alter value set storage external)",
                     table_);
}

void Journal::write(std::span<const JournalEntry> entries) {
  const std::string statement = fmt::format(
      "with removed as (delete from {0} where key = any ($1::bytea[])) "
      "insert into {0} select unnest($2::bytea[]), unnest($3::bytea[]) "
      "on conflict (key) do update set value = excluded.value",
      table_);
  session_.plan(Planner::ByIndex);
  for (auto entry = entries.begin(); entry != entries.end();) {
    ByteaArray removed;
    ByteaArray keys;
    ByteaArray values;
    for (; entry != entries.end() && removed.bytes() + keys.bytes() + values.bytes() < kJournalBytesPerStatement;
         ++entry) {
      (entry->value ? keys : removed).add(entry->key);
      if (entry->value) values.add(*entry->value);
    }
    session_.connection().execute_prepared(statement, {removed.finish(), keys.finish(), values.finish()});
  }
}

// The sizes of the entries are not known beforehand, so pages grow, and the server cuts each off at the bytes left.
std::vector<JournalEntry> Journal::read(std::string_view first, std::string_view end, size_t most_bytes) {
  const std::string query = fmt::format(R"(
    select encode(key, 'hex'), encode(value, 'hex')
    from (select *, sum(octet_length(key) + octet_length(value))
                      over (order by key rows between unbounded preceding and 1 preceding) as bytes_before
          from (select * from {} where key >= $1::bytea and key < $2::bytea order by key limit $3::int) as page) as sized
    where bytes_before is null or bytes_before < $4::int8 order by key)",
                                        table_);
  if (session_.is_in_transaction()) session_.plan(Planner::ByIndex);
  std::vector<JournalEntry> entries;
  std::string from(first);
  size_t bytes = 0;
  for (int rows = kFirstPageRows;; rows = std::min(8 * rows, kLargestPageRows)) {
    const size_t bytes_left = std::min<size_t>(most_bytes - bytes, INT64_MAX);
    const Result page =
        session_.connection().execute_prepared(query, {Parameter::binary(from), Parameter::binary(std::string(end)),
                                                       std::to_string(rows), std::to_string(bytes_left)});
    for (int row = 0; row < page.rows(); ++row) {
      entries.push_back({from_hex(page.text(row, 0)), from_hex(page.text(row, 1))});
      bytes += entries.back().key.size() + entries.back().value->size();
    }
    if (page.rows() < rows || bytes >= most_bytes) return entries;
    from = entries.back().key + '\0';
  }
}

}  // namespace fanlog::pg
