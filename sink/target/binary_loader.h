#pragma once

#include <memory>
#include <span>

#include "scheme/binary_rows.h"
#include "scheme/rules/shape.h"
#include "sink/target/side_writer.h"

namespace fanlog {

// The part of a target that takes the rows of a load in its source's binary format. One load may have rows of both
// kinds.
class BinaryLoader {
 public:
  // Whether values in these forms, one for each of the view's cells, mean in the target's table what they mean on the
  // source. This needs no transaction.
  virtual bool reads_forms(const TableView& view, const std::vector<BinaryColumn>& columns) = 0;

  // These two take the places of TableLoader::load_rows and SideWriter::start_side_load. All the rows have the same
  // columns. They fail with Unavailable if the table has been altered since `reads_forms` accepted those.
  virtual void load_binary_rows(const TableView& view, std::span<const BinaryRows> rows) = 0;
  virtual std::unique_ptr<SideLoad> start_binary_side_load(const TableView& view, std::span<const BinaryRows> rows) = 0;

 protected:
  ~BinaryLoader() = default;
};

}  // namespace fanlog
