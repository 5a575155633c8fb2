#pragma once

#include <string>

#include "support/database_locale.h"

namespace fanlog::pg {

DatabaseLocale read_locale(const std::string& url);

// A sentence for `fanlog check`. Empty if the two are alike.
std::string compare_locales(const DatabaseLocale& source, const DatabaseLocale& target);

}  // namespace fanlog::pg
