#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "scheme/definition.h"
#include "sink/sqlite/dialect.h"

// Translates the expressions of a PostgreSQL source, as pg_get_expr() prints them, into SQLite's.
//
// Much that looks the same means something else: lower() knows only ASCII, decimals are doubles, and there is no
// session's time zone. So these know a short list of constructs, and return nothing for all others. No part of the
// source's text reaches the result except as a quoted value.
namespace fanlog::sqlite {

// Returns what follows DEFAULT. `stored` is how the file keeps `column`.
std::optional<std::string> translate_default(std::string_view expression, const Column& column,
                                             const StoredColumn& stored);

// The same for a source that describes its defaults in the neutral definition.
std::optional<std::string> translate_neutral_default(const Column& column, const StoredColumn& stored);

// Returns what follows a generated column's type. `inputs` has the columns that it may read, by their source's names.
std::optional<std::string> translate_generation(std::string_view expression, const Column& column,
                                                const StoredColumn& stored,
                                                const std::map<std::string, const StoredColumn*>& inputs);

}  // namespace fanlog::sqlite
