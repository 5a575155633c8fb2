#include "support/error.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace fanlog {
namespace {

constexpr std::string_view kBeforeRemedy = ". ";

std::string with_remedy(std::string cause, std::string_view remedy) {
  if (!remedy.empty()) cause.append(kBeforeRemedy).append(remedy);
  return cause;
}

}  // namespace

Error::Error(Formatted /*tag*/, fmt::string_view format, fmt::format_args args, std::string_view remedy)
    : std::runtime_error(with_remedy(fmt::vformat(format, args), remedy)) {
  // A zero byte in a quoted value ends the text that `what` returns, and the remedy is then not a part of it.
  if (std::string_view(what()).ends_with(with_remedy("", remedy))) remedy_size_ = remedy.size();
}

std::string_view Error::cause() const {
  const std::string_view text = what();
  return remedy_size_ == 0 ? text : text.substr(0, text.size() - remedy_size_ - kBeforeRemedy.size());
}

std::string_view Error::remedy() const {
  const std::string_view text = what();
  return text.substr(text.size() - remedy_size_);
}

void Error::add_context(std::string_view place) {
  const Error longer(Remedy("{}", remedy()), "{}: {}", place, cause());
  *this = longer;
}

void throw_errno(std::string_view what) {
  const int code = errno;
  throw Error("{}: {}", what, std::generic_category().message(code));
}

void assertion_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "fanlog: this is a bug, please report it: {}:{}: {}\n", file, line, condition);
  std::abort();
}

}  // namespace fanlog
