// Another sink or a user may have made the same object, or the same change, already.

#include <algorithm>

#include "sink/postgres/ddl/migration.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::ddl {
namespace {

// Rows arrive without these, unless a table needs one.
bool is_dispensable(Kind kind) {
  return kind == Kind::Extension || kind == Kind::Function || kind == Kind::Operator || kind == Kind::Cast ||
         kind == Kind::View;
}

std::string creation_of(const Object& object) {
  const std::string path = object.path();
  std::vector<std::string> fields;
  for (const Field& field : object.fields) {
    fields.push_back(object.kind == Kind::Enum ? quote_text(field.name)
                                               : quote_name(field.name) + ' ' + full_type(field));
  }
  switch (object.kind) {
    case Kind::Schema:
      return "CREATE SCHEMA " + path;
    case Kind::Extension:
      return fmt::format("CREATE EXTENSION {} SCHEMA {} CASCADE", path, quote_name(object.schema));
    case Kind::Collation:
      return fmt::format("CREATE COLLATION {} ({})", path, object.text);
    case Kind::Enum:
      return fmt::format("CREATE TYPE {} AS ENUM ({})", path, join(fields, ", "));
    case Kind::Range:
      return fmt::format("CREATE TYPE {} AS RANGE ({}, MULTIRANGE_TYPE_NAME = {})", path, object.text,
                         quote_name(object.schema, object.trait("multirange")));
    case Kind::Domain:
      return fmt::format("CREATE DOMAIN {} AS {}{}{}", path, object.text,
                         object.has("default") ? " DEFAULT (" + object.trait("default") + ')' : "",
                         object.has("not_null") ? " NOT NULL" : "");
    case Kind::Composite:
      return fmt::format("CREATE TYPE {} AS ({})", path, join(fields, ", "));
    case Kind::Sequence:
      return fmt::format("CREATE SEQUENCE {} {}", path, object.text);
    case Kind::Operator:
      return fmt::format("CREATE OPERATOR {}.{} ({})", quote_name(object.schema), object.name, object.text);
    case Kind::Cast:
      return fmt::format("CREATE CAST ({}) {}", join(object.arguments, " AS "), object.text);
    case Kind::View:
      return fmt::format("CREATE OR REPLACE VIEW {}{} AS {}", path,
                         object.has("options") ? " WITH (" + object.trait("options") + ')' : "", object.text);
    default:
      break;
  }
  // It would run with the sink's rights for anyone, until `privileges` gives it its owner.
  if (!object.has("definer")) return object.text;
  return fmt::format("{}\n;REVOKE ALL ON ROUTINE {}({}) FROM PUBLIC", object.text, path, join(object.arguments, ", "));
}

}  // namespace

void Migration::build_standalone(const Object& object) {
  const Built* known = ledger_.find(object.key);
  Built built{object, known == nullptr || known->created};
  if (target_.locate(object) == 0) {
    if (object.kind != Kind::Schema) target_.ensure_schema(object.schema);
    if (!run_or_leave_out(object, creation_of(object))) return ledger_.erase(object.key);
    built.created = true;
  } else if (known != nullptr) {
    alter_standalone(former_.at(object.key), object);
  } else {
    const auto claim = ledger_.other_claim(object);
    built.created =
        (claim && claim->created) ||
        (object.kind == Kind::Schema && (successors_.contains(object.name) || target_.made_schema(object.name)));
    if (object.kind == Kind::Enum) add_labels(object);
  }
  ledger_.put(std::move(built));
  regranted_.insert(object.key);
}

bool Migration::run_or_leave_out(const Object& object, const std::string& sql) {
  if (!is_dispensable(object.kind)) {
    target_.run("{}", sql);
    return true;
  }
  const auto refusal = target_.refusal_of("{}", sql);
  if (!refusal) return true;
  left_out_[object.key] = fmt::format("{} is left out: {}", object.title(), refusal->what());
  if (object.kind == Kind::Extension && refusal->sqlstate() == "42501") {
    left_out_[object.key] += ". The sink's role may create only trusted extensions; run there as a superuser: " + sql;
  }
  // A view may rest on a primary key that waits for its table's load. It is tried again then.
  if (object.kind != Kind::View || refusal->sqlstate() != "42803") log::warning("{}", left_out_[object.key]);
  return false;
}

void Migration::alter_standalone(const Object& former, const Object& object) {
  switch (object.kind) {
    case Kind::Extension:
      if (former.traits != object.traits)
        run_or_leave_out(object, fmt::format("ALTER EXTENSION {} UPDATE", object.path()));
      return;
    case Kind::Enum:
      return add_labels(object);
    case Kind::Composite:
      return alter_attributes(former, object);
    case Kind::Domain:
      return alter_domain(former, object);
    case Kind::Sequence:
      if (former.text != object.text) alter_sequence(object);
      return;
    case Kind::Function:
    case Kind::View:
      if (former.text != object.text || former.traits != object.traits) run_or_leave_out(object, creation_of(object));
      return;
    default:
      return;
  }
}

void Migration::add_labels(const Object& type) {
  const std::vector<std::string> labels = target_.labels(type.path());
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const std::string& label = type.fields[i].name;
    if (std::count(labels.begin(), labels.end(), label) > 0) continue;
    std::string place;
    if (i > 0) place = " AFTER " + quote_text(type.fields[i - 1].name);
    if (i == 0 && !labels.empty()) place = " BEFORE " + quote_text(labels.front());
    target_.run("ALTER TYPE {} ADD VALUE {}{}", type.path(), quote_text(label), place);
  }
}

void Migration::alter_attributes(const Object& former, const Object& type) {
  const std::vector<ActualColumn> attributes = target_.columns(type.path());
  for (const Field& field : type.fields) {
    const Field* was = former.field(field.id);
    const std::string name = quote_name(field.name);
    if (column_named(attributes, field.name) == nullptr) {
      target_.run("ALTER TYPE {} ADD ATTRIBUTE {} {}", type.path(), name, full_type(field));
    } else if (was != nullptr && was->type_id != field.type_id) {
      run_clearing(fmt::format("ALTER TYPE {} ALTER ATTRIBUTE {} TYPE {}", type.path(), name, full_type(field)),
                   type.key);
    }
  }
}

void Migration::alter_domain(const Object& former, const Object& domain) {
  if (former.trait("default") != domain.trait("default")) {
    target_.run("ALTER DOMAIN {} {}", domain.path(),
                domain.has("default") ? "SET DEFAULT " + domain.trait("default") : "DROP DEFAULT");
  }
  if (former.has("not_null") == domain.has("not_null")) return;
  const auto refusal =
      target_.refusal_of("ALTER DOMAIN {} {} NOT NULL", domain.path(), domain.has("not_null") ? "SET" : "DROP");
  if (refusal) log::warning("{} still allows NULL on the target: {}", domain.title(), refusal->what());
}

// The sequence's value may be behind the source's, and outside the new bounds.
void Migration::alter_sequence(const Object& sequence) {
  if (target_.refusal_of("ALTER SEQUENCE {} {}", sequence.path(), sequence.text)) {
    target_.run("ALTER SEQUENCE {} {} RESTART", sequence.path(), sequence.text);
  }
}

}  // namespace fanlog::ddl
