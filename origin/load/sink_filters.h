#pragma once

#include <map>
#include <vector>

#include "origin/load/load_planner.h"
#include "origin/stream/routing.h"

namespace fanlog {

// The distinct filters among the sinks of one job. It points into their views.
class SinkFilters {
 public:
  explicit SinkFilters(const Routing::Views& views) {
    std::map<std::string_view, size_t> places;
    for (const auto& [sink, view] : views) {
      const auto [found, is_new] = places.try_emplace(view->filter_identity, filters_.size());
      if (is_new) filters_.push_back(view->filter.get());
      place_of_[sink] = found->second;
    }
  }

  // A null one passes every row.
  const std::vector<const Filter*>& all() const { return filters_; }

  // Turns a figure for each filter into one for each of the job's attempts.
  std::vector<uint64_t> by_attempt(const LoadJob& job, const std::vector<uint64_t>& figures) const {
    std::vector<uint64_t> result;
    for (const SinkId sink : job.askers)
      result.push_back(place_of_.contains(sink) ? figures.at(place_of_.at(sink)) : 0);
    return result;
  }

 private:
  std::vector<const Filter*> filters_;
  std::map<SinkId, size_t> place_of_;
};

}  // namespace fanlog
