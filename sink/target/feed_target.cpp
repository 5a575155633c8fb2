#include "sink/target/feed_target.h"

#include "sink/target/change_writer.h"
#include "sink/target/observer.h"
#include "sink/target/source_order.h"

namespace fanlog {
namespace {

// A feed gains nothing from a larger batch, once its commit is a small part of the time.
constexpr size_t kFeedBatchBytes = size_t{8} << 20U;

class InOrderWriter final : public ChangeWriter {
 public:
  InOrderWriter(FeedTarget& feed, TargetObserver* observer) : feed_(feed), observer_(observer) {}

  void add(const Position& start, std::vector<RowSection> sections) override {
    for (const RowSection& section : sections) {
      bytes_ += section.bytes->size() + section.changes.size() * sizeof(Change) +
                section.transactions.size() * sizeof(RowSection::Transaction);
    }
    if (!sections.empty()) frames_.push_back({start, std::move(sections)});
  }

  size_t bytes() const override { return bytes_; }
  bool has_changes() const override { return !frames_.empty(); }

  std::map<TableId, Drift> write(const TableViews& views) override {
    if (frames_.empty()) return {};
    const TargetStep step(observer_, "applying changes");
    std::map<TableId, size_t> counts;
    std::vector<const TableView*> view_of;
    for (const FrameRows& frame : frames_) {
      view_of.clear();
      for (const RowSection& section : frame.sections) {
        view_of.push_back(views.at(section.table).get());
        size_t& count = counts[section.table];
        for (const RowSection::Transaction& transaction : section.transactions) count += transaction.count;
      }
      visit_in_source_order(frame.sections, [&](size_t section, const Commit& commit, const Change& change) {
        feed_.publish(*view_of[section], {frame.start.epoch, frame.start.frame, commit.index}, commit, change);
      });
    }
    feed_.await_delivery();
    for (const auto& [table, count] : counts) step.count(*views.at(table), count);
    frames_.clear();
    bytes_ = 0;
    return {};
  }

  Drift write_one(const TableView& view, const Position& position, const Commit& commit,
                  const Change& change) override {
    feed_.publish(view, position, commit, change);
    feed_.await_delivery();
    return {};
  }

 private:
  struct FrameRows {
    Position start;
    std::vector<RowSection> sections;
  };

  FeedTarget& feed_;
  TargetObserver* observer_;
  std::vector<FrameRows> frames_;
  size_t bytes_ = 0;
};

}  // namespace

TargetTraits FeedTarget::traits() const { return {.can_take_back_writes = false, .batch_bytes = kFeedBatchBytes}; }

std::unique_ptr<ChangeWriter> FeedTarget::new_writer() { return std::make_unique<InOrderWriter>(*this, observer_); }

}  // namespace fanlog
