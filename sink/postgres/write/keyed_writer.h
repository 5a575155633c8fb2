#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "sink/postgres/write/layout.h"
#include "sink/sql/conflicts/lost_rows.h"
#include "sink/sql/write/net_apply.h"

namespace fanlog::pg {

// Writes many rows of a table with a key, in a few array statements and a COPY.
class KeyedWriter final : public sql::BulkStore {
 public:
  // All three must outlive this object.
  KeyedWriter(Session& session, const Layout& layout, sql::LostRows& lost);

  // Whether the target holds no two of the keys equal. Otherwise the changes must be applied in order.
  bool tells_apart(const std::vector<Row>& keys);

  uint64_t remove_all(const std::vector<Row>& rows) override;
  uint64_t remove_strays(const std::vector<Row>& rows, const std::function<Row(Row)>& successor) override;
  std::vector<Row> update_all(const std::vector<Row>& rows, bool masked) override;
  uint64_t insert_all(const std::vector<Row>& rows, const std::vector<Row>& absent) override;

 private:
  struct Found {
    std::vector<Row> present;
    std::vector<Row> missing;
  };

  const std::string& statement_to_write(bool masked, bool by_range);
  void find(std::span<const Row> rows, Found& found);
  bool is_beyond_the_table(const std::vector<Row>& rows);
  std::vector<Row> in_index_order(const std::vector<Row>& rows) const;
  Result run(const std::string& sql, const Parameters& parameters);

  Session& session_;
  const Layout& layout_;
  sql::LostRows& lost_;
  std::string delete_;
  std::map<std::pair<bool, bool>, std::string> writes_;
  std::string find_;
};

}  // namespace fanlog::pg
