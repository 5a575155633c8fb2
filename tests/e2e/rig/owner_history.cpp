#include "tests/e2e/rig/owner_history.h"

#include <algorithm>
#include <optional>

#include "scheme/value.h"
#include "support/error.h"

namespace fanlog::test {
namespace {

// Reads a column from test_decoding's text of a row, such as " id[integer]:7 code[integer]:null".
std::optional<int64_t> decoded_number(std::string_view row, std::string_view column) {
  const size_t start = row.find(':', row.find(fmt::format(" {}[", column)));
  if (start == std::string_view::npos) throw Error("test_decoding gave no {} in {}", column, row);
  return value::parse_number<int64_t>(row.substr(start + 1, row.find(' ', start) - start - 1));
}

class OwnerModel {
 public:
  explicit OwnerModel(const RowMover& mover) : mover_(mover) {}

  // A change is "TABLE: INSERT: ROW", "TABLE: DELETE: ROW" or "TABLE: UPDATE: [old-key: ROW new-tuple:] ROW".
  void apply(std::string_view change) {
    if (change.find(": TRUNCATE:") != std::string_view::npos) return rows_.back().clear();
    const auto* name = std::find_if(kShopTables.begin(), kShopTables.end(),
                                    [&](const char* table) { return change.starts_with(table); });
    const auto level = static_cast<size_t>(name - kShopTables.begin());
    rows_.at(level).erase(decoded_number(change, "id").value());
    if (change.find(": DELETE:") != std::string_view::npos) return;
    if (const size_t at = change.find("new-tuple:"); at != std::string_view::npos) change.remove_prefix(at);
    const int64_t id = decoded_number(change, "id").value();
    const bool lacks_zone =
        level > 0 && mover_.key(level).to == ParentKey::To::IdAndZone && !decoded_number(change, "parent_zone");
    const ModelRow& row = rows_.at(level)[id] = {decoded_number(change, "code"),
                                                 lacks_zone ? std::nullopt : decoded_number(change, "parent"),
                                                 decoded_number(change, "stamp").value()};
    if (const OwnerSet owner = owner_of(level, row); owner != 0) note_owner(level, id, row, owner);
  }

  std::map<RowVersion, OwnerSet> history;

 private:
  struct ModelRow {
    std::optional<int64_t> code;
    std::optional<int64_t> parent;
    int64_t stamp = 0;
  };

  std::optional<int64_t> key_for_children(size_t level, int64_t id, const ModelRow& row) const {
    return mover_.key(level + 1).to == ParentKey::To::Code ? row.code : id;
  }

  OwnerSet owner_of(size_t level, const ModelRow& row) const {
    if (level == 0) return OwnerSet{1} << static_cast<unsigned>(row.parent.value_or(kShopOwners));
    for (const auto& [id, above] : rows_.at(level - 1)) {
      if (row.parent && key_for_children(level - 1, id, above) == row.parent) return owner_of(level - 1, above);
    }
    return 0;
  }

  void note_owner(size_t level, int64_t id, const ModelRow& row, OwnerSet owner) {
    history[{level, id, row.stamp}] |= owner;
    if (level + 1 == rows_.size()) return;
    const std::optional<int64_t> key = key_for_children(level, id, row);
    for (const auto& [child_id, child] : rows_.at(level + 1)) {
      if (key && child.parent == key) note_owner(level + 1, child_id, child, owner);
    }
  }

  const RowMover& mover_;
  std::array<std::map<int64_t, ModelRow>, kShopTables.size()> rows_;
};

}  // namespace

OwnerHistory::OwnerHistory(const Database& source) : session_(source) {
  session_.query("SELECT FROM pg_create_logical_replication_slot('owner_history', 'test_decoding', temporary => true)");
}

std::map<RowVersion, OwnerSet> OwnerHistory::read(const RowMover& mover) {
  const std::string prefix = fmt::format("table {}.", mover.schema());
  OwnerModel model(mover);
  for (const Session::Record& change : session_.query(fmt::format(
           "SELECT data FROM pg_logical_slot_get_changes('owner_history', NULL, NULL) WHERE starts_with(data, '{}')",
           prefix))) {
    model.apply(std::string_view(change[0].value()).substr(prefix.size()));
  }
  return std::move(model.history);
}

}  // namespace fanlog::test
