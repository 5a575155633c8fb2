#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "origin/stream/stream_scheme.h"
#include "scheme/rules/router.h"

namespace fanlog {

// What each sink of a stream wants of each table. Sinks whose rules differ only in `where` share one shape, so
// that a fleet does not cost a view of every table for every sink.
class Routing {
 public:
  using Views = std::vector<std::pair<SinkId, TableViewPtr>>;

  explicit Routing(std::string stream) : stream_(std::move(stream)) {}

  // May end the life of any router handed out so far.
  void update(const StreamScheme& scheme);

  // The sinks that keep the table, each with its view.
  Views views(TableId table) const;
  // Those of `sinks` to which its rows flow.
  Views flowing_views(TableId table, const Audience& sinks) const;
  // The flowing views that have a `follow`, of all tables.
  Views following_views() const;
  TableRouter& router(TableId table);
  // The tables of which some rule needs old rows that the source does not log yet.
  std::vector<DefinitionPtr> awaiting_old_rows();

 private:
  // Sinks with the same rules.
  struct Member {
    Rules rules;
    Audience sinks;
    // Its views of the tables that follow or are followed.
    std::map<TableId, TableViewPtr> linked;
  };

  // Sinks with the same rules but for `where`.
  struct Group {
    Rules rules;
    // They are filed under their filters.
    std::map<std::vector<std::string>, Member> members;
    Shape shape;
  };

  void regroup(const Topology& topology);
  void forget(TableId table);
  template <typename Wanted>
  Views views_of(TableId table, const Wanted& is_wanted) const;

  std::string stream_;
  std::string document_;
  Catalog catalog_;
  std::shared_ptr<const MaskKey> mask_key_;
  std::vector<Group> groups_;
  // The tables of which some view awaits old rows, and those that have changed since that was looked up.
  std::set<TableId> awaiting_;
  std::set<TableId> unexamined_;
  std::unordered_map<TableId, std::unique_ptr<TableRouter>> routers_;
};

}  // namespace fanlog
