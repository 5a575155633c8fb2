#pragma once

#include <memory>
#include <string>

#include "origin/source.h"
#include "origin/source_options.h"

namespace fanlog::mysql_source {

// It does not connect yet.
std::unique_ptr<Source> open_source(const SourceOptions& options);

// The origin keeps nothing in the source, so this only lets its stream go on past a gap. Throws an Error if it runs.
void tear_down(const SourceOptions& options);

// The GTIDs that a frame's position comes after, as the server spells them.
std::string last_commit_text(const SourcePosition& position);

}  // namespace fanlog::mysql_source
