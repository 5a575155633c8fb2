#include "sink/feed/kafka/registry.h"

#include <curl/curl.h>

#include <nlohmann/json.hpp>

#include "sink/feed/envelope/json_values.h"
#include "support/error.h"

namespace fanlog::kafka {
namespace {

constexpr size_t kLongestReply = size_t{16} << 20U;
constexpr size_t kLongestShownReason = 400;

size_t gather_reply(char* bytes, size_t /*one*/, size_t count, void* into) {
  auto& reply = *static_cast<std::string*>(into);
  reply.append(bytes, count);
  return reply.size() <= kLongestReply ? count : 0;
}

int ask_interrupted(void* interrupted, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return (*static_cast<std::function<bool()>*>(interrupted))() ? 1 : 0;
}

// Returns null unless `reply` is an object with that member.
nlohmann::json member_of(const std::string& reply, const char* name) {
  nlohmann::json document = nlohmann::json::parse(reply, nullptr, false);
  return document.is_object() ? std::move(document[name]) : nlohmann::json();
}

}  // namespace

Registry::Registry(std::string url, std::function<bool()> interrupted)
    : url_(std::move(url)), interrupted_(std::move(interrupted)), curl_(curl_easy_init(), curl_easy_cleanup) {
  if (!curl_) throw Error("libcurl does not start");
  while (url_.ends_with('/')) url_.pop_back();
}

std::string Registry::call(const std::string& path, const std::string& body, const std::string& doing) {
  CURL* curl = curl_.get();
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Content-Type: application/vnd.schemaregistry.v1+json"), curl_slist_free_all);
  std::string reply;
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, (url_ + path).c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (!body.empty()) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 30L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, gather_reply);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask_interrupted);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &interrupted_);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    throw Unavailable("the schema registry did not {}: {}", doing, curl_easy_strerror(code));
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status == 200) return reply;
  const nlohmann::json message = member_of(reply, "message");
  std::string reason = fmt::format("HTTP status {}", status);
  if (message.is_string()) {
    // The text is escaped to ASCII, so that the cut cannot split a character.
    reason += ", " + message.dump(-1, ' ', true).substr(0, kLongestShownReason);
  }
  if (status >= 500 || status == 408 || status == 429)
    throw Unavailable("the schema registry did not {}: {}", doing, reason);
  throw Error("the schema registry refuses to {}: {}. {}", doing, reason,
              status == 409 ? "Set that subject's compatibility to NONE once its readers are ready"
                            : "Check the URL and the user in `schema_registry`");
}

void Registry::probe() { call("/subjects", "", "list its subjects"); }

uint32_t Registry::register_schema(const std::string& subject, const std::string& schema) {
  const std::string body = R"({"schema":)" + envelope::json_string(schema) + '}';
  const nlohmann::json id =
      member_of(call("/subjects/" + subject + "/versions", body, "register a schema of " + subject), "id");
  if (!id.is_number_unsigned() || id.get<uint64_t>() > INT32_MAX) {
    throw Error(Remedy("Check that `schema_registry` is a registry's URL"), "the answer for {} has no schema id",
                subject);
  }
  return id.get<uint32_t>();
}

}  // namespace fanlog::kafka
