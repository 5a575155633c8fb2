#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/runtime/pacing.h"

namespace fanlog {

struct ProgressLine {
  std::string node;
  // Goes on from the node's name: "is loading 2 tables".
  std::string text;
  // The share that is done, from 0 to 1, if that is known.
  std::optional<double> done;
};

// What a long command waits for, on standard error: bars that are redrawn on a terminal, and elsewhere plain lines
// every few seconds. A command that ends quickly shows neither.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { erase(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  // Call it as often as you like.
  void show(std::vector<ProgressLine> lines);
  // Call it before printing anything else.
  void erase();

 private:
  void draw(const std::vector<ProgressLine>& lines);

  bool on_terminal_;
  Every pace_;
  size_t rows_drawn_ = 0;
};

}  // namespace fanlog
