#pragma once

#include <span>

#include "scheme/change.h"
#include "scheme/rules/shape.h"

namespace fanlog {

class BinaryLoader;

// The part of a target that fills a table from a snapshot of the source.
//
// A load is `begin_load`, any number of `load_rows`, `end_rows`, any number of changes, and `finish_load`, over any
// number of transactions and openings. Until the end, rows may break any constraint but the key. A table that holds
// rows keeps them, readable, until `finish_load` replaces them. `begin_load` forgets what an earlier load had brought,
// and Target::reshape forgets the load of a table that leaves the shape.
class TableLoader {
 public:
  // Whether the table's load must not begin until those of other tables have finished. This needs no transaction.
  virtual bool holds_back(const TableView& /*view*/) const { return false; }

  virtual void begin_load(const TableView& view) = 0;
  virtual void load_rows(const TableView& view, std::span<const Row> rows) = 0;
  virtual void end_rows(const TableView& view) = 0;
  // A target may do ahead, outside any transaction, what takes long once these tables' loads finish. It is called
  // between transactions, when they have all their rows and changes, though their loads may yet go on or start again.
  virtual void prepare_to_finish(std::span<const TableView* const> /*views*/) {}
  virtual void finish_load(const TableView& view) = 0;

  // Returns null if the target takes only text.
  virtual BinaryLoader* binary_loader() { return nullptr; }

 protected:
  ~TableLoader() = default;
};

}  // namespace fanlog
