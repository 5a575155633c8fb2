#include "origin/postgres/writes/write_tables.h"

#include <algorithm>

#include "origin/postgres/catalog/polite_locks.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/writes/binary_array.h"
#include "scheme/value.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

constexpr size_t kRefusedPageBytes = size_t{1} << 20U;

std::string bytes_at(const pg::Result& result, int row, int column) {
  std::string bytes;
  if (!value::parse_bytes(result.text(row, column), bytes)) throw Error("the source sent malformed bytes");
  return bytes;
}

LedgerRecords records_of(const pg::Result& result) {
  LedgerRecords records;
  for (int row = 0; row < result.rows(); ++row) records.emplace(bytes_at(result, row, 0), bytes_at(result, row, 1));
  return records;
}

pg::Parameter array_of(BinaryArray::Of element, std::span<const std::string> items) {
  BinaryArray array(element, items.size());
  for (const std::string& item : items) array.add(Cell::value(item));
  return array.take();
}

// A part of a joined proposal is one piece of any size.
void keep_first_changes(Proposal& proposal) {
  size_t kept = 0;
  for (size_t bytes = 0; kept < proposal.changes.size() && bytes < kProposalPieceBytes; ++kept) {
    bytes += proposal.changes[kept].before.size() + proposal.changes[kept].after.size();
  }
  proposal.changes.resize(kept);
}

}  // namespace

bool has_table(pg::Connection& source, const std::string& name) {
  return source.execute("select from pg_class where relnamespace = to_regnamespace('fanlog') and relname = $1", {name})
             .rows() > 0;
}

LedgerRecords WriteTables::read_records(std::span<const std::string> keys) {
  return records_of(source_.execute_prepared(
      "select key, value from fanlog.write_ledger where origin = $1 and key = any ($2::bytea[])",
      {slot_, array_of(BinaryArray::Of::Bytes, keys)}));
}

LedgerRecords WriteTables::scan_records(const std::string& from, const std::string& to, size_t most) {
  return records_of(source_.execute_prepared(
      "select key, value from fanlog.write_ledger where origin = $1 and key >= $2::bytea and key < $3::bytea "
      "order by key limit $4::int8",
      {slot_, pg::Parameter::borrowed(from), pg::Parameter::borrowed(to), std::to_string(most)}));
}

void WriteTables::write_records(const LedgerRecords& records) {
  BinaryArray keys(BinaryArray::Of::Bytes, records.size());
  BinaryArray values(BinaryArray::Of::Bytes, records.size());
  for (const auto& [key, bytes] : records) {
    keys.add(Cell::value(key));
    values.add(Cell::value(bytes));
  }
  source_.execute_prepared(R"(
    with given as (select unnest($2::bytea[]) as key, unnest($3::bytea[]) as value),
         erased as (delete from fanlog.write_ledger
                    where origin = $1 and key = any (array(select key from given where value = '')))
    insert into fanlog.write_ledger select $1, key, value from given where value <> ''
    on conflict (origin, key) do update set value = excluded.value)",
                           {slot_, keys.take(), values.take()});
}

std::map<std::string, uint64_t> WriteTables::count_refused() {
  const pg::Result found = source_.execute_prepared(
      "select sink, count(*) from fanlog.conflict where origin = $1 and reason <> 'overwritten' group by sink",
      {slot_});
  std::map<std::string, uint64_t> counts;
  for (int row = 0; row < found.rows(); ++row) counts[found.string(row)] = static_cast<uint64_t>(found.integer(row, 1));
  return counts;
}

void WriteTables::trim_overwritten(const std::string& sink, std::chrono::seconds most_age, uint64_t most_bytes) {
  source_.execute(R"(
    delete from fanlog.conflict where id = any (array(
      select id from (select id, refused_at, sum(length(proposal) + length(detail)) over (order by id desc) as bytes
                      from fanlog.conflict join fanlog.conflict_piece using (id)
                      where origin = $1 and sink = $2 and reason = 'overwritten') as kept
      where extract(epoch from now() - refused_at) > $3::numeric or bytes > $4::numeric)))",
                  {slot_, sink, std::to_string(most_age.count()), std::to_string(most_bytes)});
}

// A refusal may quote the very text that the source's encoding cannot hold.
std::string WriteTables::storable(const std::string& text) {
  std::string shown = printable(text);
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  if (std::ranges::all_of(shown, is_ascii)) return shown;
  try {
    catalog::atomically(source_, [&] { source_.execute("select $1::text", {shown}); });
    return shown;
  } catch (const pg::SqlError&) {
    std::string escaped;
    for (const char letter : shown) {
      escaped += is_ascii(letter) ? std::string(1, letter) : "\\x" + to_hex({&letter, 1});
    }
    return escaped;
  }
}

uint64_t WriteTables::keep_refused(const RefusedWrite& refused) {
  const pg::Result kept = source_.execute_prepared(
      R"(with kept as (insert into fanlog.conflict (origin, sink, reason, detail, changes)
                       values ($1, $2, $3, $4, $5) returning id)
         insert into fanlog.conflict_piece select id, 0, $6::bytea from kept returning id)",
      {slot_, refused.sink, refused.reason, storable(refused.detail), std::to_string(refused.proposal.changes.size()),
       pg::Parameter::binary(encode_proposal(refused.proposal))});
  return static_cast<uint64_t>(kept.integer());
}

void WriteTables::keep_refused_piece(uint64_t id, uint64_t index, const Proposal& piece) {
  source_.execute_prepared(R"(with counted as (update fanlog.conflict set changes = changes + $3::int8 where id = $1)
                              insert into fanlog.conflict_piece values ($1, $2, $4::bytea))",
                           {std::to_string(id), std::to_string(index), std::to_string(piece.changes.size()),
                            pg::Parameter::binary(encode_proposal(piece))});
}

std::map<uint64_t, std::string> WriteTables::list_refused(uint64_t after, size_t most, bool with_overwritten) {
  const pg::Result found = source_.execute_prepared(
      "select id, sink from fanlog.conflict where origin = $1 and id > $2::int8 and ($4::bool or reason <> "
      "'overwritten') "
      "order by id limit $3::int8",
      {slot_, std::to_string(std::min<uint64_t>(after, INT64_MAX)), std::to_string(most),
       with_overwritten ? "t" : "f"});
  std::map<uint64_t, std::string> sinks;
  for (int row = 0; row < found.rows(); ++row) sinks[static_cast<uint64_t>(found.integer(row))] = found.string(row, 1);
  return sinks;
}

std::optional<Proposal> WriteTables::read_refused_piece(uint64_t id, uint64_t index) {
  // This may run among the statements for rows, under the application's search_path.
  const pg::Result found = source_.execute_prepared(
      "select proposal from fanlog.conflict_piece where id = $1::pg_catalog.int8 and piece = $2::pg_catalog.int8",
      {std::to_string(id), std::to_string(index)});
  if (found.rows() == 0) return std::nullopt;
  return decode_proposal(bytes_at(found, 0, 0));
}

void WriteTables::forget_refused(std::span<const uint64_t> ids) {
  source_.execute_prepared("delete from fanlog.conflict where origin = $1 and id = any ($2::int8[])",
                           {slot_, catalog::array_text(ids)});
}

RefusedWritePage WriteTables::read_refused_page(const std::vector<std::string>& sinks, uint64_t after) {
  if (!has_table(source_, "conflict_piece")) return {};
  const pg::Result found = source_.execute(R"(
    select id, sink, (extract(epoch from refused_at) * 1000000)::int8, reason, detail, changes, proposal
    from (select *, sum(length(proposal) + length(detail)) over (order by id) - length(proposal) - length(detail) ahead
          from (select c.*, proposal from fanlog.conflict c join fanlog.conflict_piece p on p.id = c.id and piece = 0
                where origin = $1 and c.id > $2::int8 and (cardinality($3::text[]) = 0 or sink = any ($3))
                order by c.id limit 5000) first) sized
    where ahead < $4::int8 order by id)",
                                           {slot_, std::to_string(std::min<uint64_t>(after, INT64_MAX)),
                                            array_of(BinaryArray::Of::Text, sinks), std::to_string(kRefusedPageBytes)});
  RefusedWritePage page;
  for (int row = 0; row < found.rows(); ++row) {
    page.push_back({static_cast<uint64_t>(found.integer(row, 0)), found.string(row, 1), found.integer(row, 2),
                    found.string(row, 3), found.string(row, 4), static_cast<uint64_t>(found.integer(row, 5)),
                    decode_proposal(bytes_at(found, row, 6))});
    keep_first_changes(page.back().proposal);
  }
  return page;
}

uint64_t WriteTables::total_refused() {
  if (!has_table(source_, "conflict_piece")) return 0;
  return static_cast<uint64_t>(
      source_.execute("select count(*) from fanlog.conflict where origin = $1 and reason <> 'overwritten'", {slot_})
          .integer());
}

}  // namespace fanlog::pg_source
