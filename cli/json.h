// Output for programs.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace frit::cli {

using Json = nlohmann::ordered_json;

/// Names come from the model's file, so bytes that are not UTF-8 are replaced, not refused.
inline std::string json_text(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

inline void print_json(const Json& value) { fmt::print("{}", json_text(value)); }

}  // namespace frit::cli
