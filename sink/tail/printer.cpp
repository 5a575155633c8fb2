#include "sink/tail/printer.h"

#include <algorithm>

#include "scheme/given_name.h"
#include "sink/feed/envelope/json_encoder.h"
#include "sink/target/source_order.h"
#include "support/error.h"
#include "topology/document.h"
#include "topology/excerpt.h"

namespace fanlog::tail {
namespace {

using envelope::Layout;

constexpr size_t kPrintedAtOnce = size_t{64} << 10U;

// A section has its route's columns, and under an assumed scheme also some that are gone by now.
Layout fitted(const Layout& whole, const std::vector<ColumnId>& columns) {
  Layout layout{.id = whole.id, .name = whole.name, .source = whole.source};
  for (const ColumnId id : columns) {
    const auto known =
        std::find_if(whole.fields.begin(), whole.fields.end(), [&](const auto& field) { return field.id == id; });
    layout.fields.push_back(known != whole.fields.end() ? *known : envelope::Field{id, fmt::format("column {}", id)});
  }
  for (const size_t index : whole.key) {
    const auto place = std::find(columns.begin(), columns.end(), whole.fields[index].id);
    if (place == columns.end()) return {layout.id, layout.name, layout.fields, {}, layout.source};
    layout.key.push_back(place - columns.begin());
  }
  return layout;
}

}  // namespace

class Printer::Lines final : public envelope::Channel {
 public:
  Lines(Printer& printer, Layout layout)
      : printer_(printer), layout_(std::move(layout)), encoder_(printer.stream_, layout_) {}

  const Layout& layout() const { return layout_; }

  void put(const envelope::Message& message) override {
    encoder_.put_value(printer_.buffer_, message);
    printer_.end_line();
  }

 private:
  Printer& printer_;
  Layout layout_;
  envelope::JsonEncoder encoder_;
};

Printer::Printer(std::string node, std::string stream, std::vector<std::string> tables, std::FILE* out)
    : node_(std::move(node)),
      stream_(std::move(stream)),
      tables_(std::move(tables)),
      unseen_(tables_.begin(), tables_.end()),
      out_(out) {}

Printer::~Printer() = default;

void Printer::assume(const CatalogChange& catalog, const std::string& document) {
  topology_ = read_document(document);
  catalog_.apply(catalog);
  is_assumed_ = true;
  reshape(false);
}

void Printer::take(const Event& event, const std::optional<Position>& position) {
  const auto* full_scheme = std::get_if<FullScheme>(&event);
  const auto* scheme = std::get_if<SchemeChange>(&event);
  const auto* activation = std::get_if<Activation>(&event);
  if (full_scheme == nullptr && scheme == nullptr && activation == nullptr) return;
  if (full_scheme != nullptr) {
    // The excerpt for another sink lacks this node.
    Topology excerpt = read_document(full_scheme->document);
    if (excerpt.find(node_) != nullptr || topology_.nodes.empty()) topology_ = std::move(excerpt);
    catalog_.apply(full_scheme->catalog);
    is_assumed_ = false;
  }
  if (scheme != nullptr) catalog_.apply(scheme->change);
  if (activation != nullptr) topology_ = read_document(document_after(topology_, *activation));
  if (!knows_scheme()) return;
  const Shape before = shape_;
  reshape(scheme != nullptr);

  std::set<TableId> touched;
  for (const auto& [id, view] : shape_.tables) {
    const auto old = before.tables.find(id);
    if ((old == before.tables.end() || old->second != view) &&
        (!is_assumed_ || announced_.contains(id) || scheme != nullptr))
      touched.insert(id);
  }
  for (const auto& [id, layout] : announced_) {
    if (!shape_.tables.contains(id)) touched.insert(id);
  }
  for (const TableId table : touched) announce(table, position);
}

void Printer::reshape(bool same_rules) {
  const NodeSpec* self = topology_.find(node_);
  const Rules own = self != nullptr && self->role == Role::Sink ? self->rules : Rules();
  shape_ = project(catalog_, topology_.origin_of(stream_).rules, own, same_rules ? &shape_ : nullptr);
  sink_shapes_.clear();
  lines_.clear();
  for (auto table = shape_.tables.begin(); !unseen_.empty() && table != shape_.tables.end(); ++table)
    is_wanted(table->first);
}

void Printer::announce(TableId table, const std::optional<Position>& position) {
  const auto old = announced_.extract(table);
  const Layout* before = old ? &old.mapped() : nullptr;
  const Layout* after = nullptr;
  if (const auto view = shape_.tables.find(table);
      view != shape_.tables.end() && view->second->table().holds_rows && is_wanted(table)) {
    after = &(announced_[table] = envelope::layout_of(*view->second));
  }
  if (!position || before == after || (before != nullptr && after != nullptr && *before == *after)) return;
  buffer_ += envelope::JsonEncoder::scheme_change(stream_, before, after, *position);
  end_line();
}

// A partitioned table stands for its partitions.
bool Printer::is_wanted(TableId table) {
  bool wanted = tables_.empty();
  const Table* member = catalog_.table(table);
  for (size_t depth = 0; member != nullptr && depth < catalog_.tables().size(); ++depth) {
    for (const std::string& given : tables_) {
      if (meant_table_name(given, catalog_.dialect()) != member->name.text()) continue;
      wanted = true;
      unseen_.erase(given);
    }
    member = catalog_.table(member->partition_of);
  }
  return wanted;
}

std::optional<SinkId> Printer::best_reader(TableId table, const std::set<SinkId>& sinks) {
  std::optional<SinkId> best;
  std::pair<size_t, bool> most;
  for (const std::string& name : topology_.sinks_of(stream_)) {
    const SinkId sink = sink_id(name);
    if (!sinks.contains(sink)) continue;
    const auto [shape, is_new] = sink_shapes_.try_emplace(sink);
    if (is_new) shape->second = project(catalog_, topology_.origin_of(stream_).rules, topology_.node(name).rules);
    const auto view = shape->second.tables.find(table);
    if (view == shape->second.tables.end() || view->second->filter || !view->second->mask_identity.empty()) continue;
    const std::pair width(view->second->cells.size(), view->second->keeps_old_rows);
    if (best && width <= most) continue;
    best = sink;
    most = width;
  }
  return best;
}

Printer::Lines* Printer::lines_for(const RowSection& section) {
  const auto [lines, is_new] = lines_.try_emplace({section.table, section.columns});
  if (is_new && is_wanted(section.table)) {
    const auto view = shape_.tables.find(section.table);
    const Layout whole = view != shape_.tables.end() ? envelope::layout_of(*view->second)
                                                     : Layout{.id = section.table,
                                                              .name = {"", fmt::format("table {}", section.table)},
                                                              .source = catalog_.dialect().kind};
    lines->second = std::make_unique<Lines>(*this, fitted(whole, section.columns));
  }
  return lines->second.get();
}

void Printer::print(const Position& start, const std::vector<RowSection>& sections) {
  std::vector<Lines*> lines;
  lines.reserve(sections.size());
  for (const RowSection& section : sections) lines.push_back(lines_for(section));
  visit_in_source_order(sections, [&](size_t section, const Commit& commit, const Change& change) {
    if (commit.index < start.commit || lines[section] == nullptr) return;
    composer_.put_change(*lines[section], lines[section]->layout(), {start.epoch, start.frame, commit.index}, commit,
                         change);
  });
}

void Printer::end_line() {
  buffer_ += '\n';
  if (buffer_.size() >= kPrintedAtOnce) flush();
}

void Printer::flush() {
  if (std::fwrite(buffer_.data(), 1, buffer_.size(), out_) != buffer_.size() || std::fflush(out_) != 0) {
    throw_errno("cannot print the changes");
  }
  buffer_.clear();
}

}  // namespace fanlog::tail
