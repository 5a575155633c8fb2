#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"
#include "sink/postgres/write/layout.h"

// Cells as PostgreSQL reads them: in statements, in arrays and in COPY.
namespace fanlog::pg {

// This is small enough that the server works on one chunk while we write the next.
constexpr size_t kCopyChunkBytes = size_t{64} << 10U;

// A mask has a byte for each cell of a row, which is this one where the cell is unchanged.
constexpr char kUnchangedMark = 'u';
void append_mask(std::string& out, std::span<const Cell> cells);

// An unchanged cell becomes NULL.
void append_literal(std::string& sql, Cell cell);

// These two pass a cell of a large row to a statement. libpq takes text without a copy only in the binary format, so
// the cell goes as a varchar, which the server casts with the type's input function.
std::string large_placeholder(const Layout::Field& field, size_t number);
Parameter large_parameter(const Layout::Field& field, Cell cell);

// Returns an array for each of `cells` with its value in each of `rows`, and then one of their masks if `masked`.
Parameters to_arrays(const Layout& layout, const std::vector<size_t>& cells, std::span<const Row> rows,
                     bool masked = false);

// Adds `rows`, which have a value or NULL for each of the quoted `columns`.
void copy_rows(Session& session, const std::string& table, const std::vector<std::string>& columns,
               std::span<const Row> rows);

// Takes as many rows from the front of `rows` as suit one statement, and at least one.
std::span<const Row> take_slice(std::span<const Row>& rows, size_t most_bytes);

}  // namespace fanlog::pg
