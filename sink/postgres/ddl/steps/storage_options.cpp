#include "sink/postgres/ddl/steps/storage_options.h"

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

std::string storage_word(const std::string& code) {
  if (code == "p") return "PLAIN";
  if (code == "e") return "EXTERNAL";
  return code == "m" ? "MAIN" : "EXTENDED";
}

std::string compression_word(const std::string& code) {
  if (code.empty()) return "DEFAULT";
  return code == "l" ? "lz4" : "pglz";
}

}  // namespace

void set_options(Database& target, const Object& former, const Object& table) {
  const auto tune = [&](const std::string& clause) {
    target.refusal_of("ALTER TABLE ONLY {} {}", table.path(), clause);
  };
  for (const auto& [trait, value] : former.traits) {
    if (trait.starts_with(kOption) && !table.has(trait))
      tune("RESET (" + quote_name(trait.substr(kOption.size())) + ')');
  }
  for (const auto& [trait, value] : table.traits) {
    if (!trait.starts_with(kOption) || former.trait(trait) == value) continue;
    tune(fmt::format("SET ({} = {})", quote_name(trait.substr(kOption.size())), quote_text(value)));
  }
  for (const Field& field : table.fields) {
    const Field* known = former.field(field.id);
    const Field was = known != nullptr && known->type_id == field.type_id ? *known : Field{};
    const std::string alter = "ALTER " + quote_name(field.name);
    if (was.storage != field.storage) tune(alter + " SET STORAGE " + storage_word(field.storage));
    if (was.compression != field.compression) tune(alter + " SET COMPRESSION " + compression_word(field.compression));
  }
}

}  // namespace fanlog::ddl
