#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "sink/postgres/write/layout.h"

namespace fanlog::pg {

// Turns changes into the cheapest statements that apply them. These settle no conflict: where the target's rows
// disagree with a change, its statement fails. So a commit can be sent along with them, before any has answered.
class StrictWriter {
 public:
  // `layout` must outlive this object, and that the statements.
  explicit StrictWriter(const Layout& layout) : layout_(layout) {}

  // Adds a statement for each change. Returns false if one has none that would notice every conflict.
  bool add(std::span<const Change> changes, std::vector<Statement>& statements);
  // Adds a statement that fails if the table no longer has the layout's fingerprint.
  void add_layout_check(std::vector<Statement>& statements) const;

 private:
  enum class Step { Insert, Update, Patch, Delete, Move, MovePatch, Count };

  static bool is_masked(Step step) { return step == Step::Patch || step == Step::MovePatch; }
  static bool moves(Step step) { return step == Step::Move || step == Step::MovePatch; }

  Step step_of(const Change& change) const;
  Parameters parameters_of(Step step, const Change& change);
  std::string sql_of(Step step) const;

  const Layout& layout_;
  std::array<std::string, static_cast<size_t>(Step::Count)> sql_;
  std::vector<Cell> cells_;
};

}  // namespace fanlog::pg
