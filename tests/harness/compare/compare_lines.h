#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the two comparers share. Each turns a database into lines, whose order means nothing.
namespace fanlog::test {

// Both sides are read under the same settings, whatever their databases default to.
constexpr const char* kSameOutput = R"(
  SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET TimeZone = UTC; SET extra_float_digits = 3;
  SET bytea_output = hex; SET search_path = pg_catalog; SET lc_monetary = 'C'; SET jit = off;
  SET max_parallel_workers_per_gather = 0)";

// The first few lines that one side has more often than the other, under `title`; nothing if there are none.
std::string line_difference(std::string_view title, std::vector<std::string> source, std::vector<std::string> target);

}  // namespace fanlog::test
