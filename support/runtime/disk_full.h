#pragma once

#include "support/error.h"

namespace fanlog {

// The disk, or the user's quota on it, has no room for a write or for a new file. Part of the write may have been made.
// Nothing that was written earlier is harmed, so the call can be made again. A failed sync never throws this.
class DiskFull : public Error {
 public:
  using Error::Error;
};

}  // namespace fanlog
