#pragma once

#include <memory>
#include <set>
#include <string>

#include "scheme/event.h"
#include "topology/topology.h"

namespace fanlog {

class MaskKey;

// What an origin's events add up to at one position of its stream.
struct StreamScheme {
  std::string source_identity;
  std::string source_ids;
  SourceDialect dialect;
  Catalog catalog;
  // The topology whose rules hold here, and its document.
  Topology topology;
  std::string document;
  // The catalog may be wrong until the source's catalog has been read.
  bool is_catalog_stale = true;
  std::set<TableId> stale;
  // The id of the key whose hashes the sinks hold. It is empty if the origin does not know of one.
  std::string mask_key_id;
  // The key that the origin hashes with. No event carries it.
  std::shared_ptr<const MaskKey> mask_key;

  static bool is_changed_by(const Event& event);
  void apply(const Event& event);
  // Events that rebuild this from nothing.
  std::vector<Event> as_events() const;
  // What these sinks need in order to join here.
  FullScheme full_scheme_for(const Audience& sinks) const;
  // The event for what the source reported. Only version 0.1.0 put the whole catalog into the source's log.
  SchemeChange change_for(CatalogChange reported) const;
  // The event for a reading of the source's catalog. Stale tables are loaded again, but for those `still_stale`.
  // The catalog stops being stale if the reading `is_complete`.
  SchemeChange after_reading(CatalogChange read, const std::set<TableId>& still_stale, bool is_complete) const;
  // The event for a source that may have changed anything unseen. It has every table loaded again.
  SchemeChange mark_all_stale() const;
};

}  // namespace fanlog
