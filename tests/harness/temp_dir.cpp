#include "tests/harness/temp_dir.h"

#include <cstdlib>
#include <deque>
#include <exception>
#include <fstream>
#include <sstream>

#include "support/error.h"

namespace fanlog::test {

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "fanlog-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw_errno("cannot create " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  if (std::uncaught_exceptions() > 0 && std::getenv("FANLOG_KEEP") != nullptr) {
    fmt::print("kept {}\n", path_.string());
    return;
  }
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string contents_of(const std::filesystem::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) throw_errno("cannot read " + file.string());
  std::ostringstream contents;
  contents << stream.rdbuf();
  return contents.str();
}

void put_contents(const std::filesystem::path& file, std::string_view contents) {
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << contents << std::flush)) throw_errno("cannot write " + file.string());
}

std::string tail_of(const std::filesystem::path& file, size_t lines) {
  constexpr size_t kLongestLine = 600;
  std::ifstream stream(file);
  std::deque<std::string> last;
  for (std::string line; std::getline(stream, line);) {
    last.push_back(line.substr(0, kLongestLine));
    if (last.size() > lines) last.pop_front();
  }
  std::string tail;
  for (const std::string& line : last) tail += line + "\n";
  return tail;
}

}  // namespace fanlog::test
