#include "sink/sql/ddl/ledger.h"

#include <utility>

#include "support/bytes.h"
#include "support/error.h"

namespace fanlog::sql {
namespace {

// An entry's description outlives the release that wrote it. Its version is kTargetFormat, in support/formats.h.

void put_ids(std::string& out, const std::vector<ColumnId>& ids) {
  put_varint(out, ids.size());
  for (const ColumnId id : ids) put_varint(out, id);
}

std::vector<ColumnId> take_ids(ByteReader& in) {
  std::vector<ColumnId> ids;
  for (uint64_t left = in.varint(); left > 0; --left) ids.push_back(static_cast<ColumnId>(in.varint()));
  return ids;
}

void put_layout(std::string& out, const Layout& layout) {
  put_sized(out, layout.name);
  put_varint(out, layout.columns.size());
  for (const StoredColumn& column : layout.columns) {
    put_varint(out, column.id);
    put_sized(out, column.name);
    put_varint(out, static_cast<uint64_t>(column.kind));
    put_sized(out, column.text_form);
  }
  put_ids(out, layout.key);
}

Layout take_layout(ByteReader& in) {
  Layout layout{std::string(in.sized())};
  for (uint64_t left = in.varint(); left > 0; --left) {
    layout.columns.push_back({static_cast<ColumnId>(in.varint()), std::string(in.sized()),
                              static_cast<ValueKind>(in.varint()), std::string(in.sized())});
  }
  layout.key = take_ids(in);
  return layout;
}

std::string encode(const Built& built) {
  std::string out;
  put_layout(out, built.live);
  put_varint(out, built.staging ? 1 : 0);
  if (built.staging) put_layout(out, *built.staging);
  put_ids(out, built.omitted);
  put_varint(out, built.indexes.size());
  for (const std::string& index : built.indexes) put_sized(out, index);
  put_sized(out, built.view_query);
  return out;
}

Built decode(std::string_view description, bool released) {
  ByteReader in(description);
  Built built{.live = take_layout(in), .released = released};
  if (in.varint() != 0) built.staging = take_layout(in);
  built.omitted = take_ids(in);
  for (uint64_t left = in.varint(); left > 0; --left) built.indexes.emplace(in.sized());
  built.view_query = in.sized();
  return built;
}

}  // namespace

Ledger::Ledger(LedgerStore& store, std::string sink) : store_(store), sink_(std::move(sink)) {
  for (const LedgerStore::Entry& entry : store_.read_entries()) {
    tables_[entry.table] = decode(entry.description, entry.released);
  }
}

const Built* Ledger::find(TableId id) const {
  const auto found = tables_.find(id);
  return found == tables_.end() ? nullptr : &found->second;
}

const Built& Ledger::writable(TableId id) const {
  const Built* built = find(id);
  if (built == nullptr || built->released || built->is_view()) throw Error("the sink has not built it");
  return *built;
}

void Ledger::put(TableId id, const Built& built) {
  FANLOG_ASSERT(id != 0);
  if (const Built* known = find(id); known != nullptr && *known == built) return;
  store_.put_entry({id, built.live.name, built.released, encode(built)});
  tables_[id] = built;
}

void Ledger::erase(TableId id) {
  store_.erase_entry(id);
  tables_.erase(id);
}

std::string own_name(std::string_view sink, std::string_view purpose, TableId id) {
  return fmt::format("{}{}_{:08x}_{}", kOwnPrefix, purpose, sink_id(sink), id);
}

}  // namespace fanlog::sql
