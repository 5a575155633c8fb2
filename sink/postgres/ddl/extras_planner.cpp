// Rules, statistics objects and comments. They may name a column that is gone or not kept, and are left out then.

#include <nlohmann/json.hpp>

#include "sink/postgres/ddl/planner.h"
#include "support/error.h"

namespace fanlog::ddl {
namespace {

Object comment_on(const Object& object, const std::string& suffix, const std::string& words) {
  return {.key = object.key + '/' + suffix,
          .kind = Kind::Comment,
          .host_key = object.key,
          .host = object.title(),
          .text = words};
}

}  // namespace

void Planner::plan_rules(const Object& host, const Json& json) {
  for (const Json& rule : list(json, "rules")) {
    Object part = part_of(host, Kind::Rule, "rule:" + rule.at("id").dump(), rule);
    // A name in its statements can be a column of any table, so it cannot be rewritten.
    if (!all_possible(part.needs) || names_renamed_relation(part.needs)) continue;
    part.text = rewrite_names(text(rule, "text"), {.paths = names_.paths});
    // As with triggers, none may fire on the rows that the sink writes.
    const std::string enabled = text(rule, "enabled");
    if (enabled == "D" || enabled == "R") part.traits["disabled"] = "";
    objects_.push_back(std::move(part));
  }
}

void Planner::plan_statistics(const Object& host, const Json& json) {
  for (const Json& statistics : list(json, "statistics")) {
    Object part = part_of(host, Kind::Statistics, "statistics:" + statistics.at("id").dump(), statistics);
    if (!all_possible(part.needs)) continue;
    part.schema = target_schema(text(statistics, "schema"));
    if (host.kind == Kind::Table) part.name = name_within(host.key, part.name);
    part.text = rewrite_names(text(statistics, "text"), names_);
    if (statistics.contains("target")) part.traits["target"] = text(statistics, "target");
    objects_.push_back(std::move(part));
  }
}

// Comes last, as only the objects that are planned get their comments.
void Planner::plan_comments(const std::string& key, const Json& json) {
  if (!json.contains("comment") && !json.contains("comments")) return;
  std::map<std::string, const Object*> planned;
  for (const Object& object : objects_) planned[object.key] = &object;
  if (!planned.contains(key)) return;
  const Object& whole = *planned.at(key);
  std::vector<Object> comments;
  if (json.contains("comment")) comments.push_back(comment_on(whole, "comment", text(json, "comment")));
  for (const Json& comment : list(json, "comments")) {
    const std::string part = text(comment, "part");
    const std::string of = text(comment, "of");
    const std::string id = of.substr(of.find_last_of(":.") + 1);
    if (part == "column") {
      const Field* field = whole.field(std::stoull(id));
      if (field == nullptr) continue;
      comments.push_back(comment_on(whole, "comment:" + id, text(comment, "text")));
      comments.back().column = field->name;
      // Such a column may be made anew for another expression.
      if (!field->generation.empty()) comments.back().traits["generated"] = "";
      continue;
    }
    // A constraint and its index are one object here, and each can have a comment.
    auto found = planned.find(fmt::format("{}/{}:{}", key, part, id));
    if (found == planned.end() && part == "index") found = planned.find(fmt::format("{}/key:{}", key, id));
    if (found == planned.end()) continue;
    comments.push_back(comment_on(*found->second, part + " comment", text(comment, "text")));
    if (part == "index") comments.back().traits["index"] = "";
  }
  objects_.insert(objects_.end(), comments.begin(), comments.end());
}

}  // namespace fanlog::ddl
