#pragma once

#include "origin/writes/write_session.h"
#include "tests/simulation/engines/fake_source.h"

namespace fanlog::test {

std::unique_ptr<WriteSession> open_fake_write_session(const SourceAccess& access, const std::stop_token& stop);

}  // namespace fanlog::test
