#pragma once

#include "support/ascii.h"
