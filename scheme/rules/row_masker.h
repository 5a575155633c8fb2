#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

namespace fanlog {

// What a sink gets for one cell of a masked column. A hashed value is kept in `storage`, and `key` may be null if the
// mask is no hash.
Cell mask_cell(const Mask& mask, ValueKind kind, const MaskKey* key, Cell cell, std::string& storage);

// A view that masks cells needs the origin's key before a router can use it. Any other is returned as it is.
TableViewPtr with_mask_key(const TableViewPtr& view, const std::shared_ptr<const MaskKey>& key);

// What sinks may be told of a failed read of a table. The source's own words can quote any value of it.
std::string failure_for_sinks(const std::vector<std::pair<SinkId, TableViewPtr>>& views, std::string failure);

// Applies a view's masks to rows of the source.
class RowMasker {
 public:
  explicit RowMasker(TableViewPtr view);

  // `row` has a cell for each sent column of the table, or none. The result is valid while `row` is, until the next
  // call.
  std::span<const Cell> mask(std::span<const Cell> row);

 private:
  struct Masked {
    // The column's index in a row of the source.
    size_t place = 0;
    const TableView::Kept* kept = nullptr;
    std::string storage;
  };

  TableViewPtr view_;
  std::vector<Masked> masked_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog
