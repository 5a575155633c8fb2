#include "scheme/rules/filter_set.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace fanlog {

FilterSet::FilterSet(std::vector<const Filter*> filters) : filters_(std::move(filters)) {
  std::vector<std::vector<Filter::Lookup>> lookups(filters_.size());
  std::map<std::tuple<size_t, int64_t, std::string>, size_t> demand;
  for (size_t i = 0; i < filters_.size(); ++i) {
    if (filters_[i] != nullptr) lookups[i] = filters_[i]->lookups();
    for (const Filter::Lookup& lookup : lookups[i]) {
      for (const std::string& key : lookup.keys) ++demand[{lookup.field.cell, lookup.field.modulus, key}];
    }
  }
  // A filter such as `region = 'eu' AND store = 7` is filed under the term that the fewest other filters share.
  const auto crowd = [&](const Filter::Lookup& lookup) {
    size_t most = 0;
    for (const std::string& key : lookup.keys)
      most = std::max(most, demand[{lookup.field.cell, lookup.field.modulus, key}]);
    return most;
  };
  for (uint32_t i = 0; i < filters_.size(); ++i) {
    if (lookups[i].empty()) {
      undispatched_.push_back(i);
    } else {
      add(i, *std::min_element(lookups[i].begin(), lookups[i].end(),
                               [&](const auto& one, const auto& other) { return crowd(one) < crowd(other); }));
    }
  }
}

void FilterSet::add(uint32_t index, const Filter::Lookup& lookup) {
  auto dispatch = std::find_if(dispatches_.begin(), dispatches_.end(), [&](const Dispatch& each) {
    return each.field.cell == lookup.field.cell && each.field.modulus == lookup.field.modulus;
  });
  if (dispatch == dispatches_.end()) dispatch = dispatches_.insert(dispatch, {lookup.field});
  for (const std::string& key : lookup.keys) {
    std::vector<uint32_t>& indexes = dispatch->filters[key];
    if (indexes.empty() || indexes.back() != index) indexes.push_back(index);
  }
}

void FilterSet::select(std::span<const Cell> row, std::vector<uint32_t>& passed) {
  passed.clear();
  test(undispatched_, row, passed);
  for (const Dispatch& dispatch : dispatches_) {
    const std::optional<std::string_view> key = dispatch.field.key(row, scratch_.left);
    if (!key) continue;
    if (const auto found = dispatch.filters.find(*key); found != dispatch.filters.end())
      test(found->second, row, passed);
  }
}

void FilterSet::test(const std::vector<uint32_t>& indexes, std::span<const Cell> row, std::vector<uint32_t>& passed) {
  for (const uint32_t index : indexes) {
    const Filter* filter = filters_[index];
    if (filter != nullptr) ++tests_;
    if (filter == nullptr || filter->passes(row, scratch_)) passed.push_back(index);
  }
}

}  // namespace fanlog
