#pragma once

#include "scheme/rules/shape.h"
#include "sink/sqlite/dialect.h"

namespace fanlog::sqlite {

// Gives the view's layout the NOT NULL, defaults and generated columns that mean in SQLite what they mean at the
// source.
void add_native_declarations(const TableView& view, Layout& layout);

}  // namespace fanlog::sqlite
