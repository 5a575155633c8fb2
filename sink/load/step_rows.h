#pragma once

#include <span>
#include <vector>

#include "scheme/frames/section.h"
#include "sink/target/side_writer.h"
#include "sink/target/table_loader.h"

namespace fanlog {

// The rows of one or more steps of a table's load, as text or in the source's binary form.
class StepRows {
 public:
  void add(RowSection section);
  void add(BinarySection section);
  // Whether the two can be written together.
  bool is_like(const StepRows& other) const;
  void add(StepRows other);

  uint64_t count() const { return count_; }
  bool has_huge_row() const { return has_huge_row_; }

  // Throws an Error if text rows are not the view's. Returns false if the target cannot take the binary ones.
  bool suit(const TableView& view, TableLoader& loader) const;
  void load(const TableView& view, TableLoader& loader) const;
  // Works like SideWriter::start_side_load.
  std::unique_ptr<SideLoad> start_side_load(const TableView& view, TableLoader& loader, SideWriter& sides) const;

 private:
  std::vector<RowSection> sections_;
  std::vector<BinarySection> binary_sections_;
  // These two point into the sections.
  std::vector<Row> rows_;
  std::vector<BinaryRows> binary_;
  uint64_t count_ = 0;
  bool has_huge_row_ = false;
};

}  // namespace fanlog
