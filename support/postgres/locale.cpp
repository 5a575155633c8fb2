#include "support/postgres/locale.h"

#include <cctype>

#include "support/postgres/connection.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kMostNamedColumns = 10;

// "en_US.UTF-8" and "en_US.utf8" are one locale.
std::string without_spelling(const std::string& text) {
  std::string plain;
  for (const char letter : text) {
    if (letter != '-') plain += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return plain;
}

}  // namespace

DatabaseLocale read_locale(const std::string& url) {
  Connection database(url);
  // The columns of pg_database differ between versions.
  DatabaseLocale locale{database
                            .execute(R"(
    select concat('ENCODING ', pg_encoding_to_char(encoding), ', LC_COLLATE ', replace(datcollate, 'POSIX', 'C'),
                  ', LC_CTYPE ', replace(datctype, 'POSIX', 'C'),
                  case j ->> 'datlocprovider' when 'i' then ', ICU_LOCALE ' when 'b' then ', BUILTIN_LOCALE ' end
                    || coalesce(j ->> 'datlocale', j ->> 'daticulocale'),
                  ', ICU_RULES ' || (j ->> 'daticurules'))
    from pg_database d, to_jsonb(d) j where datname = current_database())")
                            .string()};
  locale.encoding = database.execute("show server_encoding").string();
  const Result columns = database.execute(R"(
    select format('%s.%I', attrelid::regclass, attname)
    from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum
    where attgenerated <> '' and attinhcount = 0
      and strpos(adbin::text, format(':inputcollid %s ', 'pg_catalog."default"'::regcollation::oid)) > 0
    order by 1)");
  for (int row = 0; row < columns.rows(); ++row) locale.dependents.push_back(columns.string(row));
  return locale;
}

std::string compare_locales(const DatabaseLocale& source, const DatabaseLocale& target) {
  if (without_spelling(source.text) == without_spelling(target.text)) return "";
  std::vector<std::string> columns = source.dependents;
  if (columns.size() > kMostNamedColumns) {
    columns.resize(kMostNamedColumns);
    columns.push_back(fmt::format("{} more", source.dependents.size() - kMostNamedColumns));
  }
  return fmt::format(
      "the target's locale ({}) is not the source's ({}). Text may sort otherwise there, and checks and unique indexes "
      "may judge it otherwise.{} Create the target's database from template0 with the source's locale",
      target.text, source.text,
      columns.empty() ? "" : fmt::format(" These generated columns may get other values: {}.", join(columns, ", ")));
}

}  // namespace fanlog::pg
