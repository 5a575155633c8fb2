#include "origin/stream/stream_scheme.h"

#include <algorithm>
#include <iterator>

#include "topology/document.h"
#include "topology/excerpt.h"

namespace fanlog {

bool StreamScheme::is_changed_by(const Event& event) {
  return std::holds_alternative<EpochStart>(event) || std::holds_alternative<Activation>(event) ||
         std::holds_alternative<SchemeChange>(event);
}

void StreamScheme::apply(const Event& event) {
  if (const auto* start = std::get_if<EpochStart>(&event)) {
    source_identity = start->source_identity;
    source_ids = start->source_ids;
    dialect = start->dialect;
  } else if (const auto* activation = std::get_if<Activation>(&event)) {
    // An origin that recovers may lack the version that this one amends. It then activates its whole topology again.
    if (activation->amended_version != 0 && activation->amended_version != topology.version) return;
    document = document_after(topology, *activation);
    topology = read_document(document);
  } else if (const auto* scheme = std::get_if<SchemeChange>(&event)) {
    catalog.apply(scheme->change);
    if (!scheme->mask_key_id.empty()) mask_key_id = scheme->mask_key_id;
    if (scheme->marks_catalog_fresh) stale.clear();
    stale.insert(scheme->stale.begin(), scheme->stale.end());
    is_catalog_stale = (is_catalog_stale && !scheme->marks_catalog_fresh) || scheme->marks_catalog_stale;
  }
}

std::vector<Event> StreamScheme::as_events() const {
  return {EpochStart{.source_identity = source_identity, .source_ids = source_ids, .dialect = dialect},
          Activation{document},
          SchemeChange{.change = catalog.as_change(),
                       .stale = {stale.begin(), stale.end()},
                       .marks_catalog_fresh = true,
                       .marks_catalog_stale = is_catalog_stale,
                       .mask_key_id = mask_key_id}};
}

FullScheme StreamScheme::full_scheme_for(const Audience& sinks) const {
  return {catalog.as_change(), excerpt_for(sinks, document, topology)};
}

SchemeChange StreamScheme::mark_all_stale() const {
  SchemeChange result{.marks_catalog_stale = true};
  for (const auto& [id, definition] : catalog.tables()) result.stale.push_back(id);
  result.change.rewritten = result.stale;
  return result;
}

SchemeChange StreamScheme::change_for(CatalogChange reported) const {
  if (!reported.whole) return {.change = catalog.refine(std::move(reported))};
  // No event told of these differences, so nobody knows what they did to the rows.
  for (const Definition& definition : reported.defined) {
    const Table* old = definition.table ? catalog.table(definition.table->id) : nullptr;
    const auto is_same = [](const Column& one, const Column& other) {
      return one.id == other.id && one.type == other.type && one.text_form == other.text_form && one.sent == other.sent;
    };
    if (old != nullptr && !std::ranges::equal(old->columns, definition.table->columns, is_same)) {
      reported.rewritten.push_back(old->id);
    }
  }
  return after_reading(std::move(reported), {}, true);
}

SchemeChange StreamScheme::after_reading(CatalogChange read, const std::set<TableId>& still_stale,
                                         bool is_complete) const {
  SchemeChange result{.change = catalog.refine(std::move(read))};
  if (stale.contains(SchemeChange::kUnknownTables)) {
    if (!is_complete) return result;
    Catalog present = catalog;
    present.apply(result.change);
    result.change = present.as_change();
    for (const auto& entry : present.tables()) result.change.rewritten.push_back(entry.first);
  } else {
    std::ranges::set_difference(stale, still_stale, std::back_inserter(result.change.rewritten));
    if (!is_catalog_stale || (!is_complete && stale == still_stale)) return result;
  }
  result.marks_catalog_fresh = true;
  result.stale.assign(still_stale.begin(), still_stale.end());
  result.marks_catalog_stale = !is_complete;
  return result;
}

}  // namespace fanlog
