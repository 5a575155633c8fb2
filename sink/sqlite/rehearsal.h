#pragma once

#include <string>

#include "sink/target/rehearsal.h"

namespace fanlog::sqlite {

// Neither creates the file, nor changes it.
Rehearsal rehearse(const std::string& path, const std::string& sink, const ExpectedLoad& load);
bool knows_sink(const std::string& path, const std::string& sink);

}  // namespace fanlog::sqlite
