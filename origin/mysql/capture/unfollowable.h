#pragma once

#include "support/error.h"

namespace fanlog::mysql_source {

// The binary log has something whose effect on the tables is not known. Its cause names that thing, such as "an
// incident". Capture halts there until the operator lets it skip the transaction.
class Unfollowable : public Error {
 public:
  using Error::Error;
};

}  // namespace fanlog::mysql_source
