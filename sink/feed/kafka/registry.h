#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace fanlog::kafka {

// A schema registry's REST API. Its URL may hold a password, and no error repeats it.
class Registry {
 public:
  Registry(std::string url, std::function<bool()> interrupted);

  // Throws unless the registry answers and admits this user.
  void probe();
  // Returns the schema's id. It becomes the subject's next version unless it is one already.
  uint32_t register_schema(const std::string& subject, const std::string& schema);

 private:
  // Sends a GET if there is no body.
  std::string call(const std::string& path, const std::string& body, const std::string& doing);

  std::string url_;
  std::function<bool()> interrupted_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace fanlog::kafka
