#pragma once

#include <set>
#include <string>
#include <tuple>

#include "scheme/rules/shape.h"
#include "sink/postgres/ddl/object.h"
#include "support/postgres/connection.h"

namespace fanlog::pg {

// The record that a sink has while it withholds anything.
constexpr const char* kWithholdingRecord = "withholding";

// Whether the sink has that record.
bool is_withholding(Connection& connection, const std::string& sink);

// Keeps foreign keys, triggers and rules off a target whose role may not set session_replication_role.
//
// There they would act on the sink's writes. What they did on the source arrives as changes too, and a batch is not
// applied in the order that a foreign key needs. Only a superuser may disable a foreign key, so they are not created at
// all until the sink has the right or gives the target up.
class Withholding {
 public:
  // A reshape asks this of each object that it plans.
  bool withholds(const ddl::Object& object);

  // Call this after the reshape. It drops the withheld objects that were on the target already, as in a restored dump.
  // Throws an Error if any of the target's own would act on the shape's tables.
  void clear_the_way(Connection& connection, const Shape& shape);

 private:
  // Each has the word after DROP, the quoted table and the name.
  std::set<std::tuple<std::string, std::string, std::string>> withheld_;
};

}  // namespace fanlog::pg
