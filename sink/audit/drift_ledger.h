#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "scheme/ids.h"
#include "support/bytes.h"

namespace fanlog {

// The target has refused a repair of the table, or a change that adopted rows may be in the way of. Asks for a
// rollback, after which the auditor decides.
struct TableRefused {
  TableId table = 0;
  std::string reason;
};

// Where a target's rows are known or feared to differ from the source's.
struct DriftLedger {
  // How often the rows disagreed with a change, since the sink first joined.
  uint64_t conflicts = 0;
  // The tables that are out of sync, each with a count that grows with every new reason. It is 0 for a table that was
  // adopted and is not yet audited, where conflicts are expected.
  std::map<TableId, uint64_t> tables;

  std::optional<uint64_t> of(TableId table) const {
    const auto found = tables.find(table);
    return found == tables.end() ? std::nullopt : std::optional(found->second);
  }
  bool is_unverified(TableId table) const { return of(table) == 0; }

  std::string encode() const {
    std::string bytes;
    put_varint(bytes, conflicts);
    for (const auto& [table, count] : tables) {
      put_varint(bytes, table);
      put_varint(bytes, count);
    }
    return bytes;
  }

  static DriftLedger decode(std::string_view bytes) {
    ByteReader reader(bytes);
    DriftLedger ledger{.conflicts = reader.done() ? 0 : reader.varint()};
    while (!reader.done()) {
      const TableId table(reader.varint());
      ledger.tables[table] = reader.varint();
    }
    return ledger;
  }
};

}  // namespace fanlog
