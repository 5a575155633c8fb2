#include "sink/postgres/ddl/plan/parts.h"

#include <nlohmann/json.hpp>
#include <utility>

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

void plan_options(Object& relation, const Json& json) {
  for (const std::string& option : texts(json, "options")) {
    const size_t equals = option.find('=');
    relation.traits[std::string(kOption) + option.substr(0, equals)] = option.substr(equals + 1);
  }
}

void plan_triggers(Draft& draft, const Object& host, const Json& json, bool attached) {
  for (const Json& trigger : list(json, "triggers")) {
    Object part = part_of(host, Kind::Trigger, "trigger:" + trigger.at("id").dump(), trigger);
    if (attached && flag(trigger, "inherited")) continue;
    // A trigger is left out if the rules omit or rename what it needs, or rename one of its table's columns, because
    // its function's body uses the source's names and cannot be rewritten.
    if (!draft.feasibility.all_possible(part.needs) || draft.names.names_renamed_relation(part.needs) ||
        !draft.names.column_names(host.key).empty())
      continue;
    part.text = rewrite_names(text(trigger, "text"), {.paths = draft.changes.paths});
    // No trigger may fire on the rows that the sink writes, as what it did on the source arrives too.
    const std::string enabled = text(trigger, "enabled");
    if (enabled == "D" || enabled == "R") part.traits["disabled"] = "";
    draft.objects.push_back(std::move(part));
  }
}

void plan_rules(Draft& draft, const Object& host, const Json& json) {
  for (const Json& rule : list(json, "rules")) {
    Object part = part_of(host, Kind::Rule, "rule:" + rule.at("id").dump(), rule);
    // A rule is left out if something that it needs is omitted or renamed. A name in its statements may be a column of
    // any table, so they cannot be rewritten safely.
    if (!draft.feasibility.all_possible(part.needs) || draft.names.names_renamed_relation(part.needs)) continue;
    part.text = rewrite_names(text(rule, "text"), {.paths = draft.changes.paths});
    // As with triggers, none may fire on the rows that the sink writes.
    const std::string enabled = text(rule, "enabled");
    if (enabled == "D" || enabled == "R") part.traits["disabled"] = "";
    draft.objects.push_back(std::move(part));
  }
}

void plan_statistics(Draft& draft, const Object& host, const Json& json) {
  for (const Json& statistics : list(json, "statistics")) {
    Object part = part_of(host, Kind::Statistics, "statistics:" + statistics.at("id").dump(), statistics);
    if (!draft.feasibility.can_compute(part.needs)) continue;
    part.schema = draft.names.target_schema(text(statistics, "schema"));
    if (host.kind == Kind::Table) part.name = draft.names.name_within(host.key, part.name);
    part.text = rewrite_names(text(statistics, "text"), draft.changes);
    if (statistics.contains("target")) part.traits["target"] = text(statistics, "target");
    draft.objects.push_back(std::move(part));
  }
}

void plan_comments(Draft& draft, const std::string& key, const Json& json) {
  if (!json.contains("comment") && !json.contains("comments")) return;
  std::map<std::string, const Object*> planned;
  for (const Object& object : draft.objects) planned[object.key] = &object;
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
      // A generated column may be dropped and added again when its expression changes, which loses its comment.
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
  draft.objects.insert(draft.objects.end(), comments.begin(), comments.end());
}

}  // namespace fanlog::ddl
