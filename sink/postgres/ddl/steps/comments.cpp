#include "sink/postgres/ddl/steps/comments.h"

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {

// The ledger has the names that the object has on the target at this point of the migration.
std::string comment_statement(Database& target, const Ledger& ledger, const Object& comment,
                              const std::string& literal) {
  const Built* built = ledger.find(comment.host_key);
  const Oid oid = built == nullptr ? 0 : target.locate(built->object);
  if (oid == 0) return "";
  const Object& object = built->object;
  const std::string_view word = info(object.kind).word;
  std::string what;
  if (!comment.column.empty()) {
    what = fmt::format("COLUMN {}.{}", object.path(), quote_name(comment.column));
  } else if (comment.has("index")) {
    what = "INDEX " + object.path();
  } else if (object.host.empty() || object.kind == Kind::Identity || object.kind == Kind::Statistics) {
    what = fmt::format("{} {}", word, target.name_of(object.kind, oid)->identity);
  } else {
    what = fmt::format("{} {} ON {}{}", word, quote_name(object.name),
                       object.kind == Kind::DomainCheck ? "DOMAIN " : "", object.host);
  }
  return fmt::format("COMMENT ON {} IS {}", what, literal);
}

}  // namespace fanlog::ddl
