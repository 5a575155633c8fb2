#pragma once

#include <memory>

#include "origin/source_options.h"
#include "origin/source_survey.h"

namespace fanlog::pg_source {

std::unique_ptr<SourceSurvey> open_survey(const SourceOptions& options);

}  // namespace fanlog::pg_source
