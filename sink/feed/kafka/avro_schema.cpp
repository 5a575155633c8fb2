#include "sink/feed/kafka/avro_schema.h"

#include <set>

#include "sink/feed/envelope/message.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::kafka {
namespace {

using envelope::avro_name;
using envelope::Form;

// The connector's name goes between these two.
constexpr std::string_view kBeforeConnector =
    R"({"name":"unchanged","type":["null",{"type":"array","items":"string"}],"default":null},)"
    R"({"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.)";
constexpr std::string_view kAfterConnector =
    R"(","fields":[{"name":"version","type":"string"},{"name":"connector","type":"string"},)"
    R"({"name":"name","type":"string"},{"name":"db","type":"string"},)"
    R"({"name":"schema","type":"string"},{"name":"table","type":"string"},{"name":"snapshot","type":"string"},)"
    R"({"name":"ts_ms","type":"long"},{"name":"ts_us","type":"long"},{"name":"ts_ns","type":"long"},)"
    R"({"name":"txId","type":["null","long"],"default":null},{"name":"lsn","type":["null","long"],"default":null},)"
    R"({"name":"index","type":["null","long"],"default":null},)"
    R"({"name":"position","type":["null","string"],"default":null})";
// A MySQL or MariaDB source has these as well.
constexpr std::string_view kBinlogFields =
    R"(,{"name":"server_id","type":"long"},{"name":"gtid","type":["null","string"],"default":null},)"
    R"({"name":"file","type":"string"},{"name":"pos","type":"long"},{"name":"row","type":"int"})";
constexpr std::string_view kAfterSource =
    R"(]}},{"name":"op","type":"string"},)"
    R"({"name":"ts_ms","type":"long"},{"name":"ts_us","type":"long"},{"name":"ts_ns","type":"long"})";

// Avro's own logical types would make readers build dates, which fails for infinite and distant ones.
std::string time_type(std::string_view type, std::string_view name) {
  return fmt::format(R"({{"type":"{}","connect.name":"io.debezium.time.{}"}})", type, name);
}

std::string scalar_type(envelope::ValueType type) {
  switch (type.form) {
    case Form::Boolean:
      return R"("boolean")";
    case Form::Int32:
      return R"("int")";
    case Form::Int64:
      return R"("long")";
    case Form::Float32:
      return R"("float")";
    case Form::Float64:
      return R"("double")";
    case Form::Bytes:
      return R"("bytes")";
    case Form::Date:
      return time_type("int", "Date");
    case Form::Time:
      return type.counts_milliseconds() ? time_type("int", "Time") : time_type("long", "MicroTime");
    case Form::Duration:
      return time_type("long", "MicroTime");
    case Form::Timestamp:
      return time_type("long", type.counts_milliseconds() ? "Timestamp" : "MicroTimestamp");
    case Form::Instant:
      return time_type("string", "ZonedTimestamp");
    case Form::Text:
      break;
  }
  return R"("string")";
}

std::string field_schema(const envelope::Field& field, bool is_key) {
  std::string type = scalar_type(field.type);
  if (field.type.is_array) type = fmt::format(R"({{"type":"array","items":["null",{}]}},"string")", type);
  if (is_key && !field.type.is_array) return fmt::format(R"({{"name":"{}","type":{}}})", avro_name(field.name), type);
  return fmt::format(R"({{"name":"{}","type":["null",{}],"default":null}})", avro_name(field.name), type);
}

std::string record_start(std::string_view name, const std::string& stream, const TableName& table) {
  return fmt::format(R"({{"type":"record","name":"{}","namespace":"{}.{}.{}","fields":[)", name, avro_name(stream),
                     avro_name(table.schema), avro_name(table.name));
}

}  // namespace

std::string key_schema(const std::string& stream, const envelope::Layout& layout) {
  std::vector<std::string> fields;
  for (const size_t index : layout.key) fields.push_back(field_schema(layout.fields[index], true));
  return record_start("Key", stream, layout.name) + join(fields, ",") + "]}";
}

std::string value_schema(const std::string& stream, const envelope::Layout& layout) {
  std::vector<std::string> fields;
  std::set<std::string> names;
  for (const envelope::Field& field : layout.fields) {
    if (!names.insert(avro_name(field.name)).second) {
      throw Error("two columns of {} would both be {} in Avro; give one another name in `rename_columns`",
                  layout.name.text(), avro_name(field.name));
    }
    fields.push_back(field_schema(field, false));
  }
  return fmt::format(R"({}{{"name":"before","type":["null",{}{}]}}],"default":null}},)"
                     R"({{"name":"after","type":["null","Value"],"default":null}},{}{}{}{}{}]}})",
                     record_start("Envelope", stream, layout.name), record_start("Value", stream, layout.name),
                     join(fields, ","), kBeforeConnector, envelope::connector_name(layout.source), kAfterConnector,
                     is_mysql_family(layout.source) ? kBinlogFields : "", kAfterSource);
}

}  // namespace fanlog::kafka
