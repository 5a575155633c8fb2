#include "sink/feed/kafka/avro_encoder.h"

#include <avro.h>

#include <charconv>
#include <deque>

#include "sink/feed/kafka/avro_schema.h"
#include "support/error.h"

namespace fanlog::kafka {
namespace {

using envelope::Cells;
using envelope::Form;
using envelope::ValueType;

void check_avro(int status) {
  if (status != 0) throw Error("Avro fails: {}", avro_strerror());
}

// A place in an avro-c value.
class Slot {
 public:
  Slot() = default;
  explicit Slot(const avro_value_t& value) : value_(value) {}

  Slot field(size_t index) {
    return child([&](avro_value_t* into) { return avro_value_get_by_index(&value_, index, into, nullptr); });
  }
  Slot branch(int index) {
    return child([&](avro_value_t* into) { return avro_value_set_branch(&value_, index, into); });
  }
  Slot append() {
    return child([&](avro_value_t* into) { return avro_value_append(&value_, into, nullptr); });
  }
  Slot emptied() {
    check_avro(avro_value_reset(&value_));
    return *this;
  }

  void set_boolean(bool flag) { check_avro(avro_value_set_boolean(&value_, flag ? 1 : 0)); }
  void set(int32_t number) { check_avro(avro_value_set_int(&value_, number)); }
  void set(int64_t number) { check_avro(avro_value_set_long(&value_, number)); }
  void set(float number) { check_avro(avro_value_set_float(&value_, number)); }
  void set(double number) { check_avro(avro_value_set_double(&value_, number)); }

  // These two do not copy. A string's size counts a final zero byte, which writing never reads.
  void lend_text(std::string_view text) {
    avro_wrapped_buffer_t buffer;
    check_avro(avro_wrapped_buffer_new(&buffer, text.empty() ? "" : text.data(), text.size() + 1));
    check_avro(avro_value_give_string_len(&value_, &buffer));
  }
  void lend_bytes(std::string_view bytes) {
    avro_wrapped_buffer_t buffer;
    check_avro(avro_wrapped_buffer_new(&buffer, bytes.empty() ? "" : bytes.data(), bytes.size()));
    check_avro(avro_value_give_bytes(&value_, &buffer));
  }

 private:
  template <typename Find>
  static Slot child(const Find& find) {
    Slot found;
    check_avro(find(&found.value_));
    return found;
  }

  avro_value_t value_{};
};

// One value of a registered schema, filled again for each message.
class Datum {
 public:
  Datum(const std::string& schema_text, uint32_t id) : writer_(avro_writer_memory(nullptr, 0), avro_writer_free) {
    avro_schema_t schema = nullptr;
    check_avro(avro_schema_from_json_length(schema_text.data(), schema_text.size(), &schema));
    avro_value_iface_t* type = avro_generic_class_from_schema(schema);
    avro_schema_decref(schema);
    check_avro(type == nullptr ? EINVAL : avro_generic_value_new(type, &value_));
    avro_value_iface_decref(type);
    put_big_endian(header_, id);
  }
  ~Datum() { avro_value_decref(&value_); }
  Datum(const Datum&) = delete;
  Datum& operator=(const Datum&) = delete;

  Slot root() { return Slot(value_); }

  void write(std::string& out) {
    out += header_;
    const size_t start = out.size();
    if (!fits(out, start)) {
      check_avro(avro_value_sizeof(&value_, &room_));
      check_avro(fits(out, start) ? 0 : ENOSPC);
    }
    const auto size = static_cast<size_t>(avro_writer_tell(writer_.get()));
    out.resize(start + size);
    room_ = 2 * size;
  }

 private:
  bool fits(std::string& out, size_t start) {
    out.resize(start + room_);
    avro_writer_memory_set_dest(writer_.get(), &out[start], static_cast<int64_t>(room_));
    return avro_value_write(writer_.get(), &value_) == 0;
  }

  avro_value_t value_{};
  std::unique_ptr<avro_writer_t_, void (*)(avro_writer_t)> writer_;
  std::string header_{'\0'};
  size_t room_ = 0;
};

template <typename Number>
bool set_number(Slot slot, std::string_view text) {
  Number number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  slot.set(number);
  return failure == std::errc() && end == text.end();
}

class AvroEncoder final : public envelope::Encoder {
 public:
  AvroEncoder(std::string stream, envelope::Layout layout, Registry& registry, const std::string& topic)
      : stream_(std::move(stream)), layout_(std::move(layout)), registry_(registry) {
    if (!layout_.key.empty()) key_ = make_datum(topic + "-key", key_schema(stream_, layout_));
    value_ = make_datum(topic + "-value", value_schema(stream_, layout_));
    Slot source = value_->root().field(3);
    size_t index = 0;
    for (const std::string_view text : std::initializer_list<std::string_view>{
             envelope::kVersion, envelope::connector_name(layout_.source), stream_,
             is_mysql_family(layout_.source) ? layout_.name.schema : stream_, layout_.name.schema, layout_.name.name}) {
      source.field(index++).lend_text(text);
    }
  }

  void put_key(std::string& out, const Cells* row) override {
    if (row == nullptr) {
      out += '\0';
      return put_big_endian(out, registry_.register_schema(kNoKeySubject, kNoKeySchema));
    }
    lent_ = 0;
    for (size_t i = 0; i < layout_.key.size(); ++i) {
      const envelope::Field& field = layout_.fields[layout_.key[i]];
      const Cell cell = (*row)[layout_.key[i]];
      const Slot slot = key_->root().field(i);
      if (cell.state != Cell::State::Value) refuse(field, "NULL in its key");
      field.type.is_array ? set_cell(slot, field, cell) : set_scalar(slot, field, cell.bytes);
    }
    key_->write(out);
  }

  void put_value(std::string& out, const envelope::Message& message) override {
    lent_ = 0;
    Slot root = value_->root();
    set_row(root.field(0), message.before, true);
    set_row(root.field(1), message.after, false);
    set_unchanged(root.field(2), message.after);
    const envelope::Source& from = *message.source;
    Slot source = root.field(3);
    source.field(6).lend_text(message.op == envelope::Op::Read ? "true" : "false");
    set_times(source, 7, from.committed_at);
    size_t index = 10;
    for (const std::optional<int64_t> number : {std::optional(from.transaction), from.lsn, std::optional(from.index)}) {
      const bool is_known = from.is_change && number;
      Slot slot = source.field(index++).branch(is_known ? 1 : 0);
      if (is_known) slot.set(*number);
    }
    Slot position = source.field(index).branch(from.position.empty() ? 0 : 1);
    if (!from.position.empty()) position.lend_text(from.position);
    if (is_mysql_family(layout_.source)) {
      source.field(++index).set(from.server_id);
      Slot gtid = source.field(++index).branch(from.gtid.empty() ? 0 : 1);
      if (!from.gtid.empty()) gtid.lend_text(from.gtid);
      source.field(++index).lend_text(from.file);
      source.field(++index).set(from.offset);
      source.field(++index).set(static_cast<int32_t>(from.index));
    }
    const auto op = static_cast<char>(message.op);
    root.field(4).lend_text({&op, 1});
    set_times(root, 5, from.sent_at);
    value_->write(out);
  }

 private:
  std::unique_ptr<Datum> make_datum(const std::string& subject, const std::string& schema) {
    return std::make_unique<Datum>(schema, registry_.register_schema(subject, schema));
  }

  [[noreturn]] void refuse(const envelope::Field& field, std::string_view what, std::string_view remedy = "") const {
    throw Error(Remedy("{}", remedy), "the Avro type of column {} of {} cannot hold {}", field.name,
                layout_.name.text(), what.substr(0, 80));
  }

  // A buffer keeps its bytes until the message is written, and its capacity for the next.
  std::string& next_buffer() {
    if (lent_ == buffers_.size()) buffers_.emplace_back();
    buffers_[lent_].clear();
    return buffers_[lent_++];
  }

  static void set_times(Slot record, size_t first, int64_t microseconds) {
    record.field(first).set(microseconds / 1000);
    record.field(first + 1).set(microseconds);
    record.field(first + 2).set(microseconds * 1000);
  }

  void set_row(Slot slot, const Cells* row, bool is_old) {
    Slot record = slot.branch(row == nullptr ? 0 : 1);
    for (size_t i = 0; row != nullptr && i < row->size(); ++i) {
      const Cell cell = (*row)[i];
      set_cell(record.field(i), layout_.fields[i], is_old && cell.is_unchanged() ? Cell::null() : cell);
    }
  }

  void set_unchanged(Slot slot, const Cells* row) {
    std::optional<Slot> names;
    for (size_t i = 0; row != nullptr && i < row->size(); ++i) {
      if (!(*row)[i].is_unchanged()) continue;
      if (!names) names = slot.branch(1).emptied();
      names->append().lend_text(next_buffer() = envelope::avro_name(layout_.fields[i].name));
    }
    if (!names) slot.branch(0);
  }

  void set_cell(Slot slot, const envelope::Field& field, Cell cell) {
    if (cell.is_null()) {
      slot.branch(0);
    } else if (field.type.is_array) {
      if (cell.is_unchanged()) return slot.branch(2).lend_text(envelope::kUnchanged);
      if (!value::parse_array(cell.bytes, elements_, next_buffer())) return slot.branch(2).lend_text(cell.bytes);
      Slot array = slot.branch(1).emptied();
      for (const Cell element : elements_) {
        const Slot item = array.append().branch(element.is_null() ? 0 : 1);
        if (!element.is_null()) set_scalar(item, field, element.bytes);
      }
    } else if (cell.is_unchanged() && field.type.form == Form::Bytes) {
      slot.branch(1).lend_bytes(envelope::kUnchanged);
    } else {
      set_scalar(slot.branch(1), field, cell.is_unchanged() ? envelope::kUnchanged : cell.bytes);
    }
  }

  void set_scalar(Slot slot, const envelope::Field& field, std::string_view text) {
    if (try_scalar(slot, field.type, text)) return;
    const bool is_date = !field.type.is_array && (field.type.form == Form::Date || field.type.form == Form::Timestamp);
    refuse(field, text, is_date ? "Map such values with the rule `unfit`, and reload the table" : "");
  }

  bool try_scalar(Slot slot, ValueType type, std::string_view text) {
    switch (type.form) {
      case Form::Text:
        slot.lend_text(text);
        return true;
      case Form::Boolean: {
        const std::optional<bool> truth = value::parse_boolean(text);
        slot.set_boolean(truth.value_or(false));
        return truth.has_value();
      }
      case Form::Int32:
        return set_number<int32_t>(slot, text);
      case Form::Int64:
        return set_number<int64_t>(slot, text);
      case Form::Float32:
        return set_number<float>(slot, text);
      case Form::Float64:
        return set_number<double>(slot, text);
      case Form::Bytes: {
        std::string& bytes = next_buffer();
        const bool is_valid = value::parse_bytes(text, bytes);
        slot.lend_bytes(bytes);
        return is_valid;
      }
      case Form::Instant: {
        std::string& iso = next_buffer();
        slot.lend_text(envelope::put_instant(iso, type, text) ? iso : text);
        return true;
      }
      case Form::Date:
      case Form::Time:
      case Form::Duration:
      case Form::Timestamp:
        break;
    }
    const std::optional<int64_t> count = envelope::count_time(type, text);
    const bool is_narrow = type.form == Form::Date || (type.form == Form::Time && type.counts_milliseconds());
    if (count) is_narrow ? slot.set(static_cast<int32_t>(*count)) : slot.set(*count);
    return count.has_value();
  }

  std::string stream_;
  envelope::Layout layout_;
  Registry& registry_;
  std::unique_ptr<Datum> key_;
  std::unique_ptr<Datum> value_;
  std::deque<std::string> buffers_;
  size_t lent_ = 0;
  std::vector<Cell> elements_;
};

}  // namespace

std::unique_ptr<envelope::Encoder> make_avro_encoder(const std::string& stream, const envelope::Layout& layout,
                                                     Registry& registry, const std::string& topic) {
  return std::make_unique<AvroEncoder>(stream, layout, registry, topic);
}

}  // namespace fanlog::kafka
