#include "cuda/math/library.h"

#include <map>

#include "cuda/math/float64.h"

namespace frit::cuda {

codegen::Value emit_library_function(std::string_view name,
                                     std::span<const codegen::Value> arguments) {
  using codegen::Value;
  if (arguments.size() == 1) {
    const std::map<std::string_view, Value (*)(Value)> functions{
        {"atan", math::atan},   {"cos", math::cos},     {"erf", math::erf},
        {"exp", math::exp},     {"expm1", math::expm1}, {"log", math::log},
        {"log1p", math::log1p}, {"sin", math::sin},     {"tanh", math::tanh}};
    return functions.at(name)(arguments[0]);
  }
  // powf and fmodf round the float64 result.
  codegen::Emitter& e = *arguments[0].emitter;
  const Value a = e.convert(arguments[0], DType::kFloat64);
  const Value b = e.convert(arguments[1], DType::kFloat64);
  return e.convert(name.starts_with("pow") ? math::pow(a, b) : math::fmod(a, b),
                   arguments[0].dtype);
}

}  // namespace frit::cuda
