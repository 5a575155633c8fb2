#pragma once

#include <memory>

#include "origin/source_options.h"
#include "origin/source_survey.h"

namespace fanlog::mysql_source {

std::unique_ptr<SourceSurvey> open_survey(const SourceOptions& options);

}  // namespace fanlog::mysql_source
