#include "sink/postgres/writes/journal.h"

#include <algorithm>

#include "scheme/frames/compression.h"
#include "sink/postgres/short_hash.h"

namespace fanlog::pg {
namespace {

constexpr size_t kJournalBytesPerStatement = size_t{8} << 20U;
constexpr int kFirstPageRows = 64;
constexpr int kLargestPageRows = 16384;
// Compressing more would take a further copy of a huge row.
constexpr size_t kLargestCompressedValue = size_t{8} << 20U;
constexpr size_t kValueEndingBytes = sizeof(uint32_t) + sizeof(uint8_t);

// Builds a bytea[] in the binary format.
class ByteaArray {
 public:
  void add(std::string_view element, std::string_view ending = {}) {
    put_big_endian(elements_, static_cast<uint32_t>(element.size() + ending.size()));
    elements_.append(element).append(ending);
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

// A value is stored with its size and its compression at the end. Proposals have each updated row twice, so they shrink
// well, and the target has less WAL to write.
void add_journal_value(ByteaArray& values, std::string_view value) {
  std::string packed;
  const Compression used =
      value.size() > kLargestCompressedValue ? Compression::None : append_compressed(value, Compression::Lz4, packed);
  std::string ending;
  put_big_endian(ending, static_cast<uint32_t>(value.size()));
  put_big_endian(ending, static_cast<uint8_t>(used));
  values.add(used == Compression::None ? value : std::string_view(packed), ending);
}

std::string unpack_journal_value(std::string stored) {
  if (stored.size() >= kValueEndingBytes) {
    const size_t end = stored.size() - kValueEndingBytes;
    ByteReader ending(std::string_view(stored).substr(end));
    const auto size = ending.big_endian<uint32_t>();
    const auto used = static_cast<Compression>(ending.byte());
    stored.resize(end);
    if (used == Compression::None && size == end) return stored;
    if (used == Compression::Lz4 && size <= kLargestCompressedValue) {
      if (std::optional<std::string> value = decompress(stored, used, size)) return std::move(*value);
    }
  }
  throw Error(Remedy("Restore the target from a backup"), "a write that is stored in the target is damaged");
}

}  // namespace

std::string Journal::table_of(const std::string& sink) { return "fanlog.journal_" + short_hash(sink); }

Journal::Journal(Session& session, const std::string& sink) : session_(session), table_(table_of(sink)) {}

// The values are compressed already.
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
      if (entry->value) add_journal_value(values, *entry->value);
    }
    session_.connection().execute_prepared(statement, {removed.finish(), keys.finish(), values.finish()});
  }
}

// The sizes of the entries are not known beforehand, so pages grow, and the server cuts each off at the bytes left.
// It counts the compressed sizes, which are never the larger ones, so the page is cut again as it is unpacked.
std::vector<JournalEntry> Journal::read(std::string_view first, std::string_view end, size_t most_bytes) {
  const std::string query = fmt::format(R"(
    select encode(key, 'hex'), encode(value, 'hex')
    from (select *, sum(octet_length(key) + octet_length(value) - {})
                      over (order by key rows between unbounded preceding and 1 preceding) as bytes_before
          from (select * from {} where key >= $1::bytea and key < $2::bytea order by key limit $3::int) as page) as sized
    where bytes_before is null or bytes_before < $4::int8 order by key)",
                                        kValueEndingBytes, table_);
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
      entries.push_back({from_hex(page.text(row, 0)), unpack_journal_value(from_hex(page.text(row, 1)))});
      bytes += entries.back().key.size() + entries.back().value->size();
      if (bytes >= most_bytes) return entries;
    }
    if (page.rows() < rows) return entries;
    from = entries.back().key + '\0';
  }
}

}  // namespace fanlog::pg
