#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheme/definition.h"
#include "scheme/ids.h"
#include "scheme/rules/rules.h"

// What a role swap needs of the two databases. A connector that has none of these still captures, loads and audits.
// A call that finds the swap impossible throws an Error with the remedy.
namespace fanlog {

// A connection to the source of a running origin that is to become a sink.
class DemotionSession {
 public:
  virtual ~DemotionSession() = default;

  // Throws if the database cannot become a target, and returns warnings. `stream_end` is given once capture has ended,
  // and then it also throws if anything was or can still be committed after that.
  virtual std::vector<std::string> examine(const std::optional<SourcePosition>& stream_end) = 0;
  // Lists what the stream does not carry, for `SwapConnector::review`. `catalog` is the stream's.
  virtual std::string inventory(const Catalog& catalog) = 0;
  // Returns once applications can commit nothing more.
  virtual void close_to_writes() = 0;
  virtual void open_to_writes() = 0;
};

// How the definitions of a new source relate to those in the stream.
struct Succession {
  // The whole catalog of the new source, under the stream's ids.
  CatalogChange catalog;
  // See `EpochStart::source_ids`.
  std::string source_ids;
};

// The part of a CaptureSession that turns a sink's database into the source. If a start is interrupted, the next
// repeats every call.
class PromotionSession {
 public:
  virtual ~PromotionSession() = default;

  // Comes before `CaptureSession::set_up`. It keeps applications out, and has the database log as much of its rows as
  // `catalog` promises. If the promotion `is_forced`, the old source may have handed out more ids than the rows show.
  virtual void prepare(const Catalog& catalog, bool is_forced) = 0;
  // Comes after `set_up`. `promotions` counts this one too, and keeps new ids apart from those of earlier sources.
  virtual Succession succeed(const Catalog& catalog, uint64_t promotions) = 0;
  virtual void open_to_writes() = 0;
};

// A connection to a node's database while no origin runs on it: it may be about to become the source, or have been it.
class StandbySession {
 public:
  virtual ~StandbySession() = default;

  // Throws if the database, which holds `catalog`, cannot become a source that captures by `rules`. It returns warnings
  // of what would change, and leaves no trace.
  virtual std::vector<std::string> examine(const Catalog& catalog, const Rules& rules) = 0;
  // The counterpart of `DemotionSession::inventory`.
  virtual std::string inventory() = 0;
  // Closes it to writes and keeps applications from connecting. Throws if capture could not begin at once.
  virtual void bar_applications() = 0;
  // Lets applications connect again, but not write.
  virtual void admit_applications() = 0;
  // Lets them write too, if a swap has closed the database.
  virtual void open_to_writes() = 0;

  // Whether the database still holds what this node put there as an origin.
  virtual bool was_source() = 0;
  // The remaining calls turn such a database into a target, in their order here. This one closes it to writes, and
  // makes sure that no process is capturing it.
  virtual void seize() = 0;
  // Whether its rows may have changed after `position`. It is false once the log is released.
  virtual bool was_written_after(const SourcePosition& position) = 0;
  virtual void release_log() = 0;
  // Removes the rest. Only after this is `was_source` false.
  virtual void tear_down() = 0;
};

}  // namespace fanlog
