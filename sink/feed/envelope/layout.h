#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/feed/envelope/values.h"

namespace fanlog::envelope {

struct Field {
  ColumnId id = 0;
  std::string name;
  ValueType type;
  // These are as in Column.
  std::string source_type;
  std::string text_form;
  bool not_null = false;
  std::optional<std::string> missing_value;

  bool operator==(const Field&) const = default;
};

// All that a table's messages depend on. It is stored, so it outlives the table.
struct Layout {
  TableId id = 0;
  TableName name;
  std::vector<Field> fields;
  // Indexes into `fields`.
  std::vector<size_t> key;
  SourceKind source = SourceKind::Postgres;

  bool operator==(const Layout&) const = default;
};

Layout layout_of(const TableView& view);

// Whether rows that were written as `before` have another key or other values as `after`.
bool outdates_rows(const Layout& before, const Layout& after);

std::string encode_layout(const Layout& layout);
Layout decode_layout(std::string_view bytes);

// `name` with _xHH for each byte that a topic's or an Avro name cannot hold. A dot counts as such, as it parts names.
std::string topic_name_part(std::string_view name);
std::string avro_name(std::string_view name);

}  // namespace fanlog::envelope
