#pragma once

#include <nlohmann/json_fwd.hpp>

#include "support/tagged.h"

// In JSON, a tagged number is its plain integer.
template <typename Tag, typename Number>
struct nlohmann::adl_serializer<fanlog::Tagged<Tag, Number>> {
  template <typename Json>
  static void to_json(Json& json, fanlog::Tagged<Tag, Number> tagged) {
    json = tagged.value();
  }

  template <typename Json>
  static void from_json(const Json& json, fanlog::Tagged<Tag, Number>& tagged) {
    tagged = fanlog::Tagged<Tag, Number>(json.template get<Number>());
  }
};
