#pragma once

#include <leveldb/env.h>

#include <functional>
#include <memory>

#include "support/runtime/file_system.h"

namespace fanlog {

// Gives LevelDB the origin's own disk. LevelDB's default would map files into memory, which no limit then bounds, would
// leave a full log unsynced when it begins the next, and would fail for good on a disk that is full for a moment.
//
// `await_room` is called on any thread when the disk is full. It pauses, and returns false if the write should fail.
std::unique_ptr<leveldb::Env> make_leveldb_env(FileSystem& disk, std::function<bool()> await_room);

}  // namespace fanlog
