#include "tests/e2e/rig/sql_case.h"

#include <set>

#include "support/error.h"
#include "tests/harness/paths.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

SqlCase read_case(const std::filesystem::path& file) {
  constexpr std::string_view kEncoding = "-- source encoding: ";
  const std::string text = contents_of(file);
  const size_t setup = text.find("\n-- setup\n");
  const size_t changes = text.find("\n-- changes\n", setup);
  if (changes == std::string::npos) throw Error("{} needs the lines `-- setup` and `-- changes`", file.string());

  SqlCase result{.name = file.stem(), .setup = text.substr(setup, changes - setup), .changes = text.substr(changes)};
  if (const size_t line = text.find(kEncoding); line < setup) {
    const size_t start = line + kEncoding.size();
    result.encoding = text.substr(start, text.find('\n', start) - start);
  }
  constexpr std::string_view kVersion = "-- version: ";
  if (const size_t line = text.find(kVersion); line < setup)
    result.version = std::stoi(text.substr(line + kVersion.size()));
  constexpr std::string_view kNative = "-- native: ";
  if (const size_t line = text.find(kNative); line < setup) {
    const size_t start = line + kNative.size();
    result.native_rules = text.substr(start, text.find('\n', start) - start);
  }
  result.rows_only = text.find("-- compare: rows") < setup;
  return result;
}

}  // namespace

std::vector<SqlCase> read_cases(const std::vector<std::string>& folders) {
  std::vector<SqlCase> cases;
  for (const std::string& folder : folders) {
    std::set<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(source_dir() / "tests/cases" / folder)) {
      if (entry.path().extension() == ".sql") files.insert(entry.path());
    }
    if (files.empty()) throw Error("tests/cases/{} has no case", folder);
    for (const std::filesystem::path& file : files) cases.push_back(read_case(file));
  }
  return cases;
}

}  // namespace fanlog::test
