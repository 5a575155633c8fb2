#pragma once

#include <string>
#include <vector>

#include "sink/mysql/session.h"
#include "sink/target/rehearsal.h"

// What `fanlog check` asks of a MySQL or MariaDB target. None of it changes anything.
namespace fanlog::mysql_sink {

// Throws an Error if the server is too old.
void require_known_server(Session& session);

// Each has its remedy.
std::vector<std::string> find_obstacles(const TargetOptions& options);
std::vector<std::string> give_advice(const TargetOptions& options);
Rehearsal rehearse(const TargetOptions& options, const ExpectedLoad& load);

std::string setup_script(const TargetOptions& options);

}  // namespace fanlog::mysql_sink
