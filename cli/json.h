// Output for programs.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace frit::cli {

using Json = nlohmann::ordered_json;

/// Names come from the model's file, so bytes that are not UTF-8 are replaced, not refused.
inline void print_json(const Json& value) {
  fmt::print("{}\n", value.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace frit::cli
