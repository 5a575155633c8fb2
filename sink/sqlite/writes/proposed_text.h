#pragma once

#include <string>

#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

namespace fanlog::sqlite {

// Returns what an application most likely meant by a foreign value, such as the integer 5 in a column of floats, as
// text for the source to read. It never rounds or guesses: the source refuses what it cannot read.
std::string proposed_text(const StoredColumn& column, const Value& stored);

}  // namespace fanlog::sqlite
