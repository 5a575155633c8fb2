#pragma once

#include <memory>
#include <unordered_map>

#include "origin/follow/index_rows.h"
#include "scheme/rules/filter_set.h"
#include "scheme/rules/router.h"

namespace fanlog {

// Distinct views of one table.
using Selections = std::map<SelectionId, TableViewPtr>;

// A view that follows a parent's: it keeps those of the parent's children that pass its own filter.
struct Dependant {
  SelectionId selection = 0;
  const Filter* filter = nullptr;
};
// They are filed under the selection of the parent.
using Dependants = std::unordered_map<SelectionId, std::vector<Dependant>>;

// Replaces `found` with the dependants of these selections.
void find_dependants(const Dependants& all, std::span<const SelectionId> parents, std::vector<Dependant>& found);
// Adds the selections of those dependants whose filters the row passes.
void add_passing(std::span<const Dependant> dependants, std::span<const Cell> row, std::vector<SelectionId>& passed);

class Selector;

// Makes selectors, and shares those that several need, as the partitions of a table need their parents'.
class Selectors {
 public:
  // `indexes` must have all that the views need.
  explicit Selectors(const FollowIndexes& indexes) : indexes_(indexes) {}

  // It lives as long as this object.
  Selector& of(const Selections& views);

 private:
  const FollowIndexes& indexes_;
  std::map<std::vector<SelectionId>, std::unique_ptr<Selector>> known_;
};

// Finds the views of one table that keep a row, by looking its parents up level by level. That takes one look-up a
// level, however many views there are. Only one thread may use it.
class Selector {
 public:
  Selector(Selections views, const FollowIndexes& indexes, Selectors& selectors);

  // Replaces `kept` with their selections, in ascending order. `version` must change whenever a parent in `store` does.
  void select(std::span<const Cell> row, StoreReader& store, uint64_t version, std::vector<SelectionId>& kept);

 private:
  struct Lookup {
    std::unique_ptr<IndexRows> parents;
    Selector* selector = nullptr;
    Dependants dependants;
  };

  // The views that follow one foreign key.
  struct Link {
    std::vector<Field> key;
    // For each table that holds parents, a look-up for each set of columns that views read in it.
    std::vector<std::vector<Lookup>> holders;
    // Rows of one family tend to come together, so the last search is remembered.
    size_t last_holder = 0;
    std::string last_key;
    std::optional<uint64_t> last_version;
    std::vector<Dependant> last_dependants;
  };

  void add_link(const Selections& views, const FollowIndexes& indexes, Selectors& selectors);
  void search(Link& link, StoreReader& store, uint64_t version);

  const Selections views_;
  // The views without a `follow`.
  std::vector<SelectionId> roots_;
  std::optional<FilterSet> root_filters_;
  std::vector<Link> links_;

  std::vector<uint32_t> passed_;
  std::string key_;
  std::vector<SelectionId> of_parent_;
  std::vector<Dependant> found_;
};

}  // namespace fanlog
