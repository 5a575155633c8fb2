#pragma once

#include <string>
#include <vector>

namespace fanlog::test {

// A file under tests/cases: a comment, then `-- setup` and `-- changes`, each followed by a psql script.
struct SqlCase {
  std::string name;
  // From a line such as `-- source encoding: LATIN1` in the comment.
  std::string encoding = "UTF8";
  // From `-- version: 18`: the oldest PostgreSQL that it suits.
  int version = 0;
  // From `-- compare: rows`: the target is not expected to have the source's definitions.
  bool rows_only = false;
  // From `-- native: `: the rules that a sink with native SQLite types needs for the case's values.
  std::string native_rules;
  std::string setup;
  std::string changes;
};

// The cases in these folders of tests/cases, by name. Throws if a folder has none.
std::vector<SqlCase> read_cases(const std::vector<std::string>& folders);

}  // namespace fanlog::test
