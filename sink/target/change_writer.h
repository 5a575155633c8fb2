#pragma once

#include <map>
#include <vector>

#include "scheme/frames/section.h"
#include "scheme/rules/shape.h"
#include "sink/target/drift.h"

namespace fanlog {

using ChangesByTable = std::map<TableId, std::vector<Change>>;

// Gathers the changes of many frames in the order that suits its target, and writes them as one batch. Connectors do
// not implement this: DatabaseTarget and FeedTarget each bring their own.
class ChangeWriter {
 public:
  virtual ~ChangeWriter() = default;

  // Takes one frame's rows, of which only those count that a section's `transactions` name. `start` is where the
  // frame's first transaction begins, which for a piece is an earlier frame. This does not touch the target.
  virtual void add(const Position& start, std::vector<RowSection> sections) = 0;
  // About how much memory the batch takes.
  virtual size_t bytes() const = 0;
  virtual bool has_changes() const = 0;
  // Gives the batch, or null unless the order between tables is free. The caller removes what it applies by itself.
  virtual ChangesByTable* by_table() { return nullptr; }

  // Writes the batch and forgets it. That needs an open transaction only if it has changes. Returns the tables whose
  // rows disagreed with them.
  virtual std::map<TableId, Drift> write(const TableViews& views) = 0;
  // Writes one change at once, so that a refusal is known to be of that change. The batch must be empty. `position` is
  // where the change's transaction begins.
  virtual Drift write_one(const TableView& view, const Position& position, const Commit& commit,
                          const Change& change) = 0;
};

}  // namespace fanlog
