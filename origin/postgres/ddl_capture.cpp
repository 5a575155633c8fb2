#include "origin/postgres/ddl_capture.h"

#include "topology/names.h"

namespace fanlog::pg_source {

ConnectorKey ddl_key() {
  return {"ddl", [](const Setting& setting) {
            const std::string& text = setting.as_text(R"("auto")");
            if (text == "auto" || text == "triggers" || text == "poll") return;
            setting.refuse("`ddl` cannot be {}. {}", shown(text), suggestion(text, {"auto", "triggers", "poll"}));
          }};
}

DdlCapture ddl_capture_of(const SourceOptions& options) {
  DdlCapture capture = DdlCapture::Auto;
  for (const Setting& setting : options.settings) {
    if (setting.key != "ddl") continue;
    capture = setting.text == "auto"   ? DdlCapture::Auto
              : setting.text == "poll" ? DdlCapture::Poll
                                       : DdlCapture::Triggers;
  }
  return capture;
}

}  // namespace fanlog::pg_source
