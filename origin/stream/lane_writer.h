#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "scheme/frames/section.h"
#include "scheme/rules/router.h"

namespace fanlog {

// The size limits of a lane's writer. Tests make them small, so that few rows take every path.
struct LaneLimits {
  // A frame is cut once it has this many bytes. It can pass that by one transaction or change of the same size.
  size_t frame_bytes = size_t{1} << 20U;
  // Sinks keep all frames from an early transaction's first on. So once this many bytes of other frames have gone by,
  // its pieces are voided, and it goes in order after all.
  uint64_t bytes_past_early = uint64_t{256} << 20U;
};

// Cuts one lane's transactions into signed frames. Small transactions are bundled until `flush` or until the frame
// is full. A large one, or one with an event, gets frames of its own, and an event has a frame to itself, so that
// every row of a frame belongs to one scheme.
class LaneWriter final : public RouteOutput {
 public:
  struct Output {
    std::function<SecretKey()> key;
    std::function<void(const Frame&)> take;
    // It gives null where sections are not sealed.
    std::function<std::shared_ptr<const RouteKey>(const Audience&)> route_key = [](const Audience&) { return nullptr; };
    std::function<Compression()> compression = [] { return Compression::Lz4; };
    // It is asked for each frame, as the format may change anywhere in a lane, even inside a transaction.
    std::function<FrameFormat()> format = [] { return kNewestFrameFormat; };
    LaneLimits limits;
  };

  // Starts a lane, or goes on in one with the header that follows its last.
  LaneWriter(FrameHeader first, Output output);
  // Goes on after `newest`, and aborts the transaction that it left open.
  LaneWriter(const Frame& newest, Output output);

  void begin(Commit commit);
  // The route must live until the next event, flush or abort.
  void put(const Route& route, const Change& change) override;
  void put_scattered(const Route& route, const ScatteredChange& change) override;
  void put_binary(TableId table, const Audience& audience, const BinaryRows& rows);
  void put_event(const Event& event, const Audience& audience);
  // Gives each sink a load step of its own, with many to a frame.
  void put_own_steps(const std::map<SinkId, LoadStep>& steps);
  // `end` is the source position after the commit.
  void commit(const SourcePosition& end);
  // Voids the open transaction, if there is one.
  void abort();

  // An early transaction is sent while it is still open, in blocks between the other transactions. A block is the
  // `put`s between `resume_early` and `pause_early`. Any event but sequence values and receipts voids all early
  // transactions, so that their pieces belong to one scheme and reach every sink that is there at the commit. Any other
  // frame can void one too, through `bytes_past_early`. So call `flush` and check `is_early` before `resume_early` and
  // `commit_early`.
  void begin_early(TransactionId transaction) { early_[transaction]; }
  bool is_early(TransactionId transaction) const { return early_.contains(transaction); }
  size_t early_count() const { return early_.size(); }
  void resume_early(TransactionId transaction);
  void pause_early();
  void commit_early(const Commit& commit, const SourcePosition& end);
  // Call these two only between transactions.
  void void_early(TransactionId transaction);
  void void_all_early();

  // Between transactions: says that no commit before `position` is missing.
  void advance(const SourcePosition& position);
  // Writes the bundled transactions, if there are any.
  void flush();
  // Between transactions: flushes, then writes a frame with no section, and returns its number.
  FrameNumber mark();
  // Has the next `flush` write a frame even if nothing is bundled, unless another frame comes first.
  void mark_soon() { owes_frame_ = true; }
  void end_lane();

  bool in_transaction() const { return open_.has_value(); }
  // A transaction must be open.
  const Commit& open_commit() const { return *open_; }
  // Whether `flush` would write a frame.
  bool has_bundle() const { return !piecewise_ && (!sections_.empty() || owes_frame_); }
  // How many sinks have rows in the bundle. It may stop counting at `enough`.
  size_t count_bundled_sinks(size_t enough);
  // The position of the last commit or advance, which may not be in a frame yet.
  const SourcePosition& source_position() const { return position_; }
  int64_t commit_time() const { return next_.commit_time; }
  FrameNumber next_frame() const { return next_.number; }
  // Whether the last frame has a format later than 1.
  bool ends_in_later_format() const { return next_.number > 0 && next_.format_1_from == next_.number; }

 private:
  struct Section {
    TableId table;
    Audience audience;
    RowSectionWriter writer;
  };
  struct Held {
    const Route* route;
    Operation operation;
    size_t before_size;
    size_t after_size;
  };

  struct EarlyTransaction {
    std::optional<FrameNumber> first_piece;
    // The size of all other frames since its first piece.
    uint64_t bytes_passed = 0;
  };

  void add_to_frame(const Route& route, const Change& change);
  void release_held();
  void go_piecewise();
  void write_sections(Part part);
  // Writes a section with these contents, one after another, cut into as many frames as they need.
  void write_alone(SectionDraft section, const std::vector<std::string_view>& contents);
  void write_frame(Part part, std::vector<SectionDraft> sections);
  void place_in_transactions(Part part);
  void age_early(const Frame& frame);
  Part next_piece() const { return in_early_ ? Part::Early : (first_piece_ ? Part::Middle : Part::First); }

  Output output_;
  // The next frame's header, as far as it is known.
  FrameHeader next_;
  SourcePosition position_;

  // The frame that is being filled.
  std::vector<Section> sections_;
  std::unordered_map<const Route*, size_t> section_of_;
  size_t frame_bytes_ = 0;
  uint32_t changes_ = 0;
  uint32_t commits_ = 0;
  bool owes_frame_ = false;
  // The sinks of its first `counted_sections_` sections.
  std::set<SinkId> bundled_sinks_;
  size_t counted_sections_ = 0;

  // The open transaction. Its changes are held back until it is known whether it fits into a bundle.
  std::optional<Commit> open_;
  std::vector<Held> held_;
  std::string held_rows_;
  size_t held_bytes_ = 0;
  bool piecewise_ = false;
  std::optional<FrameNumber> first_piece_;

  std::map<uint64_t, EarlyTransaction> early_;
  // Whether the open transaction is in `early_`.
  bool in_early_ = false;
};

}  // namespace fanlog
