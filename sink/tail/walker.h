#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "relay/queue/lane/lane_viewer.h"
#include "scheme/frames/seal.h"
#include "sink/tail/printer.h"

namespace fanlog::tail {

// Goes through the live lane in a node's folder, and gives each committed transaction to a printer. It always begins
// with the oldest frame, for the scheme's sake.
class Walker {
 public:
  // `sink` is null unless the node is one. Transactions before `from` are not printed.
  Walker(std::filesystem::path folder, FrameNumber first, Recipient* sink, std::optional<Position> from,
         Printer& printer);

  // Takes one frame. Returns false if there is none yet.
  bool step();
  // Whether rows were left out because the printer did not know the scheme yet.
  bool passed_rows() const { return passed_rows_; }

 private:
  using Visitor = std::function<void(const Frame&)>;
  // The sinks that each table's sections are for, by route.
  using Routes = std::map<TableId, std::set<Audience>>;

  void visit_pieces(const FrameHeader& last, const Visitor& visit) const;
  void read_transactions(Position start, const std::function<void(const Visitor&)>& frames,
                         const FrameHeader* early_commit = nullptr);
  bool is_readable(const Frame& frame, size_t section) const;
  std::map<TableId, Audience> choose_readers(const Routes& routes, const std::set<SinkId>& candidates);

  std::filesystem::path folder_;
  FrameNumber first_;
  LaneViewer viewer_;
  Recipient* sink_;
  std::optional<Position> from_;
  Printer& printer_;
  bool passed_rows_ = false;
};

}  // namespace fanlog::tail
