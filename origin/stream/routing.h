#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "origin/stream/stream_scheme.h"
#include "scheme/rules/router.h"

namespace fanlog {

// What each sink of a stream wants of each table. Sinks with the same rules share one shape.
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
  TableRouter& router(TableId table);
  // The tables of which some rule needs old rows that the source does not log yet.
  std::vector<DefinitionPtr> awaiting_old_rows() const;

 private:
  struct Group {
    Rules rules;
    Audience sinks;
    Shape shape;
    // The tables whose views await old rows.
    std::set<TableId> awaiting;
  };

  void regroup(const Topology& topology);

  std::string stream_;
  std::string document_;
  std::vector<Group> groups_;
  std::unordered_map<TableId, std::unique_ptr<TableRouter>> routers_;
};

}  // namespace fanlog
