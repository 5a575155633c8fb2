#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "topology/topology.h"

// A document is a signed topology as bytes: what travels in the stream and over links, and what a node stores.
namespace fanlog {

// The most that a document may take once it is unpacked.
constexpr size_t kMaxDocumentBytes = size_t{16} << 20U;
// How many former parents a node keeps for each stream, and how many former keys an origin keeps. The newest are kept,
// and come first.
constexpr size_t kMaxFormerParents = 4;
constexpr size_t kMaxFormerKeys = 16;

// The operator signs every version but 1, which an origin signs when it first runs.
std::string sign_topology(const Topology& topology, const SecretKey& key);

// A document that no node adopts, for use inside a signed frame.
std::string unsigned_document(const Topology& topology);

// Throws the UsageError that `sign_topology` would, if the topology is past a limit.
void require_signable(const Topology& topology);

// Does not check who signed. Throws an Error if the bytes are malformed, and a UsageError if they are past a limit.
Topology read_document(std::string_view document);

// Whether a node that knows `known` may believe the document: the operator of `known` signed it, or it is version 1
// and an origin of `known` did.
bool is_authentic(std::string_view document, const Topology& known);

// The file in a sink's folder with the document that has its latest pause or resume.
constexpr const char* kPauseOrderName = "pause-order";

// The version after `running` that says what `wanted` says. It carries over former parents, former keys, pauses
// and the keys that `wanted` lacks. Throws a UsageError if it would strand a node.
Topology next_version(const Topology& running, const Topology& wanted);

// How `wanted` differs from `running`, a line each, for people. Versions, former parents, former keys, pauses and
// keys that `wanted` lacks do not count. Lines that start with "warning: " follow the changes that they are about.
std::vector<std::string> differences(const Topology& running, const Topology& wanted);

// The oldest format that can hold the topology. A node of release 0.1.0 refuses any but the first, so it cannot pass
// over a `mask`, a `follow` or `sqlite_types`.
uint8_t document_format(const Topology& topology);

}  // namespace fanlog
