#include "sink/feed/envelope/json_encoder.h"

#include <fmt/core.h>

namespace fanlog::envelope {
namespace {

void put_times(std::string& out, int64_t microseconds) {
  out += R"(,"ts_ms":)";
  put_json_integer(out, microseconds / 1000);
  out += R"(,"ts_us":)";
  put_json_integer(out, microseconds);
  out += R"(,"ts_ns":)";
  put_json_integer(out, microseconds);
  if (microseconds != 0) out += "000";
}

// A MySQL source has no level above its databases, so the table's schema is the `db`.
std::string source_start(const std::string& stream, const Layout& layout) {
  const std::string place =
      is_mysql_family(layout.source)
          ? fmt::format(R"("db":{},"table":{},"sequence":null,"thread":null,"query":null)",
                        json_string(layout.name.schema), json_string(layout.name.name))
          : fmt::format(R"("db":{},"schema":{},"table":{},"sequence":null,"xmin":null)", json_string(stream),
                        json_string(layout.name.schema), json_string(layout.name.name));
  return fmt::format(R"(,"source":{{"version":"{}","connector":"{}","name":{},{},"snapshot":)", kVersion,
                     connector_name(layout.source), json_string(stream), place);
}

void put_binlog_place(std::string& out, const Source& source) {
  out += R"(,"server_id":)";
  put_json_integer(out, source.server_id);
  out += R"(,"gtid":)";
  if (source.gtid.empty()) out += "null";
  if (!source.gtid.empty()) put_json_string(out, source.gtid);
  out += R"(,"file":)";
  put_json_string(out, source.file);
  out += R"(,"pos":)";
  put_json_integer(out, source.offset);
  out += R"(,"row":)";
  put_json_integer(out, source.index);
  out += R"(,"index":)";
  if (!source.is_change) out += "null";
  if (source.is_change) put_json_integer(out, source.index);
}

}  // namespace

JsonEncoder::JsonEncoder(const std::string& stream, Layout layout)
    : layout_(std::move(layout)), source_start_(source_start(stream, layout_)) {
  for (const Field& field : layout_.fields) labels_.push_back(',' + json_string(field.name) + ':');
}

void JsonEncoder::put_key(std::string& out, const Cells* row) {
  out += '{';
  for (size_t i = 0; row != nullptr && i < layout_.key.size(); ++i) {
    const size_t field = layout_.key[i];
    out.append(labels_[field], i == 0 ? 1 : 0);
    values_.put(out, layout_.fields[field].type, (*row)[field]);
  }
  out += '}';
}

void JsonEncoder::put_value(std::string& out, const Message& message) {
  out += R"({"before":)";
  put_row(out, message.before, true);
  out += R"(,"after":)";
  put_row(out, message.after, false);
  if (message.after != nullptr) put_unchanged(out, *message.after);
  put_ending(out, message.op, *message.source);
}

void JsonEncoder::put_row(std::string& out, const Cells* row, bool is_old) {
  if (row == nullptr) {
    out += "null";
    return;
  }
  out += '{';
  for (size_t i = 0; i < row->size(); ++i) {
    const Cell cell = (*row)[i];
    out.append(labels_[i], i == 0 ? 1 : 0);
    values_.put(out, layout_.fields[i].type, is_old && cell.is_unchanged() ? Cell::null() : cell);
  }
  out += '}';
}

// Lists the unchanged columns by name. Readers cannot rely on the placeholder, as a real value may equal it.
void JsonEncoder::put_unchanged(std::string& out, const Cells& row) const {
  bool any = false;
  for (size_t i = 0; i < row.size(); ++i) {
    if (!row[i].is_unchanged()) continue;
    out += any ? "," : R"(,"unchanged":[)";
    put_json_string(out, layout_.fields[i].name);
    any = true;
  }
  if (any) out += ']';
}

void JsonEncoder::put_ending(std::string& out, Op op, const Source& source) const {
  out += source_start_;
  out += op == Op::Read ? R"("true")" : R"("false")";
  put_times(out, source.committed_at);
  if (is_mysql_family(layout_.source)) {
    put_binlog_place(out, source);
  } else if (source.is_change) {
    out += R"(,"txId":)";
    put_json_integer(out, source.transaction);
    out += R"(,"lsn":)";
    if (source.lsn) {
      put_json_integer(out, *source.lsn);
    } else {
      out += "null";
    }
    out += R"(,"index":)";
    put_json_integer(out, source.index);
  } else {
    out += R"(,"txId":null,"lsn":null,"index":null)";
  }
  if (source.position.empty()) {
    out += R"(,"position":null)";
  } else {
    out.append(R"(,"position":")").append(source.position) += '"';
  }
  out += R"(},"transaction":null,"op":")";
  out += static_cast<char>(op);
  out += '"';
  put_times(out, source.sent_at);
  out += '}';
}

void JsonEncoder::put_table(std::string& out, const Layout* layout) {
  if (layout == nullptr) {
    out += "null";
    return;
  }
  out += fmt::format(R"({{"id":{},"schema":{},"table":{},"key":[)", layout->id, json_string(layout->name.schema),
                     json_string(layout->name.name));
  for (const size_t index : layout->key) {
    if (out.back() != '[') out += ',';
    put_json_string(out, layout->fields[index].name);
  }
  out += R"(],"columns":[)";
  for (const Field& field : layout->fields) {
    if (out.back() != '[') out += ',';
    out += fmt::format(R"({{"id":{},"name":{},"type":{},"nullable":{},"missing":)", field.id, json_string(field.name),
                       json_string(field.source_type), !field.not_null);
    values_.put(out, field.type, field.missing_value ? Cell::value(*field.missing_value) : Cell::null());
    out += '}';
  }
  out += "]}";
}

std::string JsonEncoder::scheme_change(const std::string& stream, const Layout* before, const Layout* after,
                                       const Position& position) {
  const Layout& table = after != nullptr ? *after : *before;
  JsonEncoder encoder(stream, {.name = table.name, .source = table.source});
  std::string out = R"({"before":)";
  encoder.put_table(out, before);
  out += R"(,"after":)";
  encoder.put_table(out, after);
  encoder.put_ending(out, Op::Scheme, Composer::own_source(position));
  return out;
}

}  // namespace fanlog::envelope
