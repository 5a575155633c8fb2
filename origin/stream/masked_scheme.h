#pragma once

#include <functional>
#include <string>
#include <vector>

#include "origin/stream/stream_scheme.h"

// Definitions go to every node, yet a column's default tells of its values, and the value that it gave the rows which
// were there is one of them. So a sink with masks gets its own version of each event that would show it those. The
// origin needs the true version to recover its scheme, and leaves it in the stream encrypted for itself.
namespace fanlog {

// Returns the native text of a table whose neutral definition has been masked in `columns`. Those columns have the
// neutral `missing_value` there, and no default or check that could tell of a value.
using NativeMasker = std::function<std::string(const Definition& masked, const std::vector<ColumnId>& columns)>;

struct AddressedEvent {
  Event event;
  Audience audience;
};

// The events that go into the live lane in place of one that follows `scheme`. It returns none if the event can go as
// it is.
std::vector<AddressedEvent> masked_versions(const Event& event, const Audience& audience, const StreamScheme& scheme,
                                            const std::string& stream, const NativeMasker& mask_native,
                                            const SecretKey& origin_key);

// Returns the true version of an event that the origin wrote for all. If it has another key by now, it gets a change
// that has the source's catalog read again.
Event unmasked_version(Event event, const StreamScheme& scheme, const SecretKey* origin_key);

// The events after which every sink holds hashes of the scheme's `mask_key` alone. There are none if that is so
// already.
std::vector<AddressedEvent> events_for_new_mask_key(const StreamScheme& scheme, const std::string& stream);

}  // namespace fanlog
