#include "sink/sql/ddl/ledger.h"

#include <algorithm>
#include <utility>

#include "support/bytes.h"
#include "support/error.h"

namespace fanlog::sql {
namespace {

// An entry's description outlives the release that wrote it. Its version is kTargetFormat, in support/formats.h.
// kFormatWithForms adds the forms at its end.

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

bool has_forms(const Layout& layout) {
  return !layout.generated.empty() || std::ranges::any_of(layout.columns, [](const StoredColumn& column) {
    return column.form != ColumnForm::Exact || column.not_null || !column.expression.empty();
  });
}

bool has_forms(const Built& built) { return has_forms(built.live) || (built.staging && has_forms(*built.staging)); }

void put_form(std::string& out, const StoredColumn& column) {
  put_varint(out, static_cast<uint64_t>(column.form));
  put_varint(out, column.precision);
  put_varint(out, column.scale ? 1 : 0);
  if (column.scale) put_varint(out, static_cast<uint16_t>(*column.scale));
  put_varint(out, static_cast<uint64_t>(column.element));
  put_varint(out, column.not_null ? 1 : 0);
  put_sized(out, column.expression);
}

void take_form(ByteReader& in, StoredColumn& column) {
  column.form = static_cast<ColumnForm>(in.varint());
  column.precision = static_cast<uint16_t>(in.varint());
  if (in.varint() != 0) column.scale = static_cast<int16_t>(in.varint());
  column.element = static_cast<ValueKind>(in.varint());
  column.not_null = in.varint() != 0;
  column.expression = in.sized();
}

void put_forms(std::string& out, const Layout& layout) {
  put_layout(out, {.columns = layout.generated});
  for (const StoredColumn& column : layout.columns) put_form(out, column);
  for (const StoredColumn& column : layout.generated) put_form(out, column);
}

void take_forms(ByteReader& in, Layout& layout) {
  layout.generated = take_layout(in).columns;
  for (StoredColumn& column : layout.columns) take_form(in, column);
  for (StoredColumn& column : layout.generated) take_form(in, column);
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
  if (!has_forms(built) && built.details.empty()) return out;
  put_forms(out, built.live);
  if (built.staging) put_forms(out, *built.staging);
  out += built.details;
  return out;
}

Built decode(std::string_view description, bool released) {
  ByteReader in(description);
  Built built{.live = take_layout(in), .released = released};
  if (in.varint() != 0) built.staging = take_layout(in);
  built.omitted = take_ids(in);
  for (uint64_t left = in.varint(); left > 0; --left) built.indexes.emplace(in.sized());
  built.view_query = in.sized();
  if (in.done()) return built;
  take_forms(in, built.live);
  if (built.staging) take_forms(in, *built.staging);
  built.details = in.rest();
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
  store_.put_entry({id, built.live.name, built.released, encode(built), has_forms(built)});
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
