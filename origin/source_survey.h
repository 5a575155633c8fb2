#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "scheme/rules/shape.h"

namespace fanlog {

struct RowEstimate {
  uint64_t all = 0;
  // Those that pass the filter.
  uint64_t passing = 0;
  // Whether the table was small enough to be counted.
  bool is_exact = false;
};

// A look at a source that need not be prepared for an origin. It changes nothing, and reads little of any table.
class SourceSurvey {
 public:
  virtual ~SourceSurvey() = default;

  // Whether this origin has read the source before, even if it has lost its folder since.
  virtual bool knows_origin() = 0;
  virtual Catalog read_catalog() = 0;
  // `filter` may be null. It throws an Error if the table cannot be read, and the survey can go on after that.
  virtual RowEstimate estimate(const Table& table, const Filter* filter) = 0;
  // Returns those of `columns` that have an unfit value in some row, as scheme/rules/unfit.h defines it. A column whose
  // number is not 0 is searched for values of more characters or bytes than that instead. This reads the table for a
  // few seconds at most, and returns nothing if that was not enough.
  virtual std::optional<std::set<ColumnId>> find_unfit(const Table& /*table*/,
                                                       const std::map<ColumnId, size_t>& /*columns*/,
                                                       bool /*with_negative_zero*/) {
    return std::nullopt;
  }
};

}  // namespace fanlog
