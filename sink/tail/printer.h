#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sink/feed/envelope/message.h"
#include "topology/topology.h"

namespace fanlog::tail {

// Follows a stream's scheme, and prints its changes as a JSON Lines sink writes them.
class Printer {
 public:
  // A sink's lines follow its rules. If `tables` is empty, all are printed.
  Printer(std::string node, std::string stream, std::vector<std::string> tables, std::FILE* out);
  ~Printer();

  // Goes by a later scheme, for as long as the stream has not said what held at the time.
  void assume(const CatalogChange& catalog, const std::string& document);
  bool knows_scheme() const { return !topology_.nodes.empty(); }
  // Nothing is printed without a position.
  void take(const Event& event, const std::optional<Position>& position);
  void print(const Position& start, const std::vector<RowSection>& sections);
  void flush();

  // Picks the sink that gets every row of the table with the most cells, or none if all of them have a filter.
  std::optional<SinkId> best_reader(TableId table, const std::set<SinkId>& sinks);
  // The names in `tables` that have matched no table so far.
  const std::set<std::string>& unseen_tables() const { return unseen_; }

 private:
  class Lines;

  void reshape(bool same_rules);
  void announce(TableId table, const std::optional<Position>& position);
  bool is_wanted(TableId table);
  // Returns null if the table is not wanted.
  Lines* lines_for(const RowSection& section);
  void end_line();

  std::string node_;
  std::string stream_;
  std::vector<std::string> tables_;
  std::set<std::string> unseen_;
  std::FILE* out_;
  std::string buffer_;

  Topology topology_;
  Catalog catalog_;
  bool is_assumed_ = false;
  Shape shape_;
  std::map<TableId, envelope::Layout> announced_;
  // These two are made when needed, and forgotten at each event.
  std::map<SinkId, Shape> sink_shapes_;
  std::map<std::pair<TableId, std::vector<ColumnId>>, std::unique_ptr<Lines>> lines_;
  envelope::Composer composer_;
};

}  // namespace fanlog::tail
