#pragma once

#include <string>

#include "origin/load/table_reader.h"
#include "support/crypto.h"

// A sink keeps the token of the last step that it applied, and hands it back to get the rows after that step. Tokens
// are encrypted, because a key may be of a row that the sink's rules keep from it.
namespace fanlog {

std::string make_resume_token(const SecretKey& key, TableId table, const Bookmark& bookmark);

// An empty token gives an empty bookmark. Throws an Error if the token was not made with this key for this table.
Bookmark read_resume_token(const SecretKey& key, TableId table, const std::string& token);

}  // namespace fanlog
