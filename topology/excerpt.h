#pragma once

#include <string>

#include "scheme/event.h"
#include "topology/topology.h"

// A document lists every node, and a sink needs only its own part and its origin's. So the events of a large tree carry
// excerpts: unsigned documents with the origins and a few other nodes. The frame's signature vouches for them.
namespace fanlog {

// The document for a full scheme that goes to these sinks. `topology` is what `document` says.
std::string excerpt_for(const Audience& sinks, const std::string& document, const Topology& topology);

// The activation of `document` for readers that have `before`. It names only the nodes that differ.
Activation activation_after(const Topology& before, const std::string& document);

// The document that holds once `activation` has followed `before`.
std::string document_after(const Topology& before, const Activation& activation);

}  // namespace fanlog
