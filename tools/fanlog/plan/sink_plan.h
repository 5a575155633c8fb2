#pragma once

#include <optional>
#include <string>
#include <vector>

#include "origin/source_survey.h"
#include "topology/file.h"

// What a sink would get under the rules in a topology file, whether or not they are active.
namespace fanlog {

struct PlannedColumn {
  const TableView::Kept* kept = nullptr;
  // The name and the type on the target. The type is absent if it is the source's.
  std::string name;
  std::optional<std::string> type;
  bool is_key = false;
};

struct PlannedTable {
  TableViewPtr view;
  // The name on the target.
  std::string name;
  std::vector<PlannedColumn> columns;
  // The source's columns that the target would not have.
  std::vector<std::string> left_out;
  // A row has to pass all of these.
  std::vector<std::string> wheres;
  // The table that it follows, or empty, and the columns of that foreign key.
  Follow follow;
  // This is absent if the table has a problem or could not be read.
  std::optional<RowEstimate> rows;
  // Why the sink would get none of its rows, or empty.
  std::string problem;
};

struct SinkPlan {
  std::string sink;
  std::string origin;
  // They are in the order of their names on the source.
  std::vector<PlannedTable> tables;
  std::vector<std::string> warnings;
};

// It changes nothing anywhere. It throws an Error if neither the source nor a running origin can be asked.
SinkPlan plan_sink(const TopologyFile& file, const std::string& sink);

}  // namespace fanlog
