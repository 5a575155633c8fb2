#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "tests/harness/session.h"

namespace fanlog::test {

// Makes up statements that suit what a source holds at the moment. The source may still refuse one.
class StatementMaker {
 public:
  // What the statements rely on. Run it first.
  static std::string prelude();

  StatementMaker(Session& source, uint32_t seed) : source_(&source), random_(seed) {}

  // One or more statements, to be sent as one query.
  std::string make();
  std::string make_table();
  // A statement whose interest lies in what other sessions do meanwhile.
  std::string make_for_rivals();
  // From now on, the statements suit what `source` sees.
  void look_through(Session& source) { source_ = &source; }
  size_t below(size_t bound) { return random_() % bound; }

 private:
  std::string fill_in(std::string_view pattern);
  const std::string& word(const std::string& name);
  std::optional<std::string> choose_object(const std::string& name);
  std::string make_up(const std::string& name);
  std::string take_ids(size_t count);
  std::string any_of(const std::string& query);
  std::string value_of(const std::string& type, const std::string& number);

  Session* source_;
  std::mt19937 random_;
  int names_ = 0;
  size_t next_id_ = 1;
  // Of the pattern that is being filled in.
  std::map<std::string, std::string> chosen_;
  std::string table_;
};

}  // namespace fanlog::test
