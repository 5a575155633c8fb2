#include "topology/settings/rule_settings.h"

#include <algorithm>
#include <optional>
#include <set>

#include "scheme/rules/where.h"
#include "topology/names.h"

namespace fanlog {
namespace {

constexpr std::string_view kTableRuleForm = R"([sink.NAME.table."public.orders"])";

bool has_schema(std::string_view name) {
  return name.find('.') != std::string_view::npos && !name.starts_with('.') && !name.ends_with('.');
}

std::vector<std::string> read_patterns(const Setting& setting) {
  std::vector<std::string> patterns = setting.as_texts(R"(["public.*"])");
  for (const std::string& pattern : patterns) {
    if (pattern != "*" && !has_schema(pattern)) {
      setting.refuse("{} names no schema. Write \"SCHEMA.TABLE\", such as {}.", shown(pattern),
                     shown("public." + pattern));
    }
  }
  return patterns;
}

std::map<std::string, std::string> read_renames(const Setting& setting, std::string_view form) {
  std::map<std::string, std::string> renames;
  for (const Setting& item : setting.as_section(form)) renames[item.key] = item.as_text(R"("new_name")");
  return renames;
}

void read_rename_columns(const Setting& setting, TableRule& rule) {
  rule.rename_columns = read_renames(setting, R"(rename_columns = { created_at = "sold_at" })");
  std::set<std::string> taken;
  for (const auto& [from, to] : rule.rename_columns) {
    if (!taken.insert(to).second) setting.refuse("two columns are renamed to {}. Give each its own name.", shown(to));
  }
}

void read_where(const Setting& setting, TableRule& rule) {
  rule.where = setting.as_text(R"("region = 'eu'")");
  try {
    check_where(rule.where);
  } catch (const UsageError& failure) {
    const bool has_no_break_space = rule.where.find("\xc2\xa0") != std::string::npos;
    setting.refuse("{}{}", failure.what(), has_no_break_space ? ". It has a no-break space; type a plain one." : "");
  }
}

void require_one_table(const Setting& setting, const std::string& name) {
  if (has_schema(name) && name.find('*') == std::string::npos) return;
  setting.refuse(R"({} is not one table with its schema. Write "SCHEMA.TABLE", such as "public.sale".)", shown(name));
}

Follow read_follow(const Setting& setting) {
  constexpr std::string_view kForm = R"(follow = { table = "public.sale", columns = ["sale_id"] })";
  if (setting.type != Setting::Type::Section) {
    require_one_table(setting, setting.as_text(R"("public.sale")"));
    return {.table = setting.text};
  }
  Follow follow;
  for (const Setting& item : setting.items) {
    if (item.key == "table") {
      follow.table = item.as_text(R"("public.sale")");
      require_one_table(item, follow.table);
    } else if (item.key == "columns") {
      follow.columns = item.as_texts(R"(["sale_id"])");
      if (follow.columns.empty()) item.refuse("`columns` is empty. List the foreign key's columns, as in {}.", kForm);
    } else {
      item.refuse("unknown key {} in `follow`. {}", shown(item.key), suggestion(item.key, {"table", "columns"}));
    }
  }
  if (follow.table.empty()) setting.refuse("`follow` names no table. Write it as {}.", kForm);
  return follow;
}

Mask read_mask(const Setting& column) {
  if (column.type == Setting::Type::Text && column.text == "null") return {.kind = Mask::Kind::Null};
  if (column.type == Setting::Type::Text && column.text == "hash") return {.kind = Mask::Kind::Hashed};
  if (column.type != Setting::Type::Section || column.items.size() != 1 || column.items[0].key != "value") {
    column.refuse(R"(the mask of {} is none that Fanlog knows. Write "hash", "null" or {{ value = "n/a" }}.)",
                  shown(column.key));
  }
  const Setting& value = column.items[0];
  if (value.type != Setting::Type::Text && value.type != Setting::Type::Integer && value.type != Setting::Type::Flag) {
    value.refuse(R"(the value that masks {} goes in quotes, as in {{ value = "0.00" }} or {{ value = "2000-01-01" }}.)",
                 shown(column.key));
  }
  return {.kind = Mask::Kind::Value, .value = value.text};
}

// A sink's own masks add to those of its template, so that one more mask never lifts the others.
void read_masks(const Setting& setting, TableRule& rule) {
  for (const Setting& column : setting.as_section(R"(mask = { mail = "hash", phone = "null" })")) {
    rule.mask[column.key] = read_mask(column);
  }
}

Mask read_unfit_rule(const Setting& column) {
  if (column.type == Setting::Type::Text && column.text == "text") return {.kind = Mask::Kind::Text};
  if (column.type == Setting::Type::Text && column.text == "escape") return {.kind = Mask::Kind::Escaped};
  const bool is_value =
      column.type == Setting::Type::Section && column.items.size() == 1 && column.items[0].key == "value";
  if (!is_value && (column.type != Setting::Type::Text || column.text != "null")) {
    column.refuse(R"(`unfit` does not know that choice for {}. Write "text", "escape", "null" or {{ value = "0" }}.)",
                  shown(column.key));
  }
  return read_mask(column);
}

void read_unfit_rules(const Setting& setting, TableRule& rule) {
  for (const Setting& column : setting.as_section(R"(unfit = { born = "null", note = "escape" })")) {
    (rule.unfit[column.key] = read_unfit_rule(column)).is_for_unfit = true;
  }
}

constexpr std::string_view kColumnFormsExample = R"(sqlite_types = { price = "exact" })";

std::optional<ColumnForm> form_named(const Setting& setting) {
  const auto* found = std::find(kColumnFormNames.begin(), kColumnFormNames.end(), setting.text);
  if (setting.type != Setting::Type::Text || found == kColumnFormNames.end()) return std::nullopt;
  return static_cast<ColumnForm>(found - kColumnFormNames.begin());
}

void read_column_forms(const Setting& setting, TableRule& rule) {
  for (const Setting& column : setting.as_section(kColumnFormsExample)) {
    const std::optional<ColumnForm> form = form_named(column);
    if (!form) column.refuse(R"(the form of {} must be "exact", "native", "sqlalchemy" or "real".)", shown(column.key));
    rule.column_forms[column.key] = *form;
  }
}

void read_table_rule_key(const Setting& setting, TableRule& rule) {
  if (setting.key == "rename") {
    rule.rename = setting.as_text(R"("sales")");
    if (rule.rename.starts_with('.') || rule.rename.ends_with('.')) {
      setting.refuse("{} is no table name. Write \"TABLE\" or \"SCHEMA.TABLE\".", shown(rule.rename));
    }
  } else if (setting.key == "where") {
    read_where(setting, rule);
  } else if (setting.key == "exclude_columns") {
    rule.exclude_columns = setting.as_texts(R"(["card_number"])");
  } else if (setting.key == "rename_columns") {
    read_rename_columns(setting, rule);
  } else if (setting.key == "sqlite_types") {
    read_column_forms(setting, rule);
  } else if (setting.key == "mask") {
    read_masks(setting, rule);
  } else if (setting.key == "unfit") {
    read_unfit_rules(setting, rule);
  } else if (setting.key == "counters") {
    rule.counters = setting.as_texts(R"(["quantity"])");
  } else if (setting.key == "follow") {
    rule.follow = read_follow(setting);
  } else {
    setting.refuse("unknown key {} in a table's rule. {}", shown(setting.key),
                   suggestion(setting.key, {"rename", "where", "exclude_columns", "rename_columns", "mask", "follow",
                                            "unfit", "counters", "sqlite_types"}));
  }
}

}  // namespace

void read_tables(const Setting& setting, Rules& rules) {
  rules.tables = read_patterns(setting);
  if (rules.tables.empty()) setting.refuse("`tables` is empty. List some, or leave the key out to have every table.");
}

void read_exclude(const Setting& setting, Rules& rules) { rules.exclude = read_patterns(setting); }

void read_writes(const Setting& setting, Rules& rules) { rules.writes = read_patterns(setting); }

void read_rename_schemas(const Setting& setting, Rules& rules) {
  rules.rename_schemas = read_renames(setting, R"(rename_schemas = { public = "hq" })");
  for (const auto& [from, to] : rules.rename_schemas) {
    if (to == "fanlog") setting.refuse("the schema \"fanlog\" holds Fanlog's own objects. Choose another name.");
  }
}

void read_column_form(const Setting& setting, Rules& rules) {
  const std::optional<ColumnForm> form = form_named(setting);
  if (!form || form == ColumnForm::Real) {
    setting.refuse(R"(`sqlite_types` takes "exact", "native" or "sqlalchemy". For one column, write {} under {}.)",
                   kColumnFormsExample, kTableRuleForm);
  }
  rules.column_form = *form;
}

void read_table_rules(const Setting& setting, Rules& rules) {
  if (setting.type != Setting::Type::Section) {
    setting.refuse("`table` holds the rules of single tables, as in {}. Did you mean \"tables\"?", kTableRuleForm);
  }
  for (const Setting& table : setting.items) {
    if (!has_schema(table.key) || table.key.find('*') != std::string::npos) {
      table.refuse("{} is not one table with its schema. Put both in one pair of quotes: {}.", shown(table.key),
                   kTableRuleForm);
    }
    TableRule& rule = rules.table_rules[table.key];
    for (const Setting& item : table.as_section(kTableRuleForm)) read_table_rule_key(item, rule);
  }
}

}  // namespace fanlog
