#include "cpu/codegen.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/ranges.h"
#include "cpu/contraction_parts.h"
#include "cpu/stages.h"
#include "cpu/windows.h"
#include "loop/arguments.h"
#include "loop/printer.h"
#include "loop/unrolling.h"
#include "os/locks.h"

namespace frit::cpu {
namespace {

// How far ahead a loop fetches. The distance has to be more than one tile: a quarter of this
// distance gains nothing.
constexpr int64_t kFetchBytes = int64_t{8} << 10;

void emit_stage(Scope& scope, const loop::Stage& stage) {
  scope.fetch_distance = [&stage](const loop::Instruction& access) {
    const bool reads_again = is_window(stage) || !unrolled_axes(stage).empty();
    return reads_again ? std::nullopt : std::optional<Expr>(kFetchBytes / dtype_size(access.dtype));
  };
  stage.is_contraction() ? emit_contraction(scope, stage) : emit_loops(scope, stage);
  scope.end_stage();
}

void emit_item(Scope& scope, const loop::Kernel& kernel, Value item) {
  Emitter& e = scope.emitter();
  // `position` is first the item, and then the item's number among the points of fewer and fewer of
  // the outer axes.
  const Symbol position = scope.facts().new_index(sym::kMaxSize);
  scope.bind(position, item);
  // For each level, whether this is the first item of a point of that level's axes.
  std::vector<Value> is_first(kernel.outer.size() + 1, e.constant(Scalar::highest(DType::kBool)));
  for (int level = count_of(kernel.outer) - 1; level >= 0; --level) {
    const auto& [index, extent] = kernel.outer[level];
    const Value value = scope.evaluate(level == 0 ? position : sym::mod(position, extent));
    scope.bind(index, value);
    scope.bind(position, scope.evaluate(sym::floor_div(position, extent)));
    is_first[level] =
        (is_first[level + 1] & equal(value, e.integer(0))) | equal(item, e.begin_argument());
  }
  for (const loop::Stage& stage : kernel.stages) {
    if (stage.is_lookup()) {
      emit_lookup(scope, stage);
      continue;
    }
    const Value is_wanted = !equal(scope.evaluate(stage.condition), e.integer(0));
    e.branch(is_first[stage.level] & is_wanted, [&] { emit_stage(scope, stage); });
  }
}

std::string generate_function(const std::string& name, const Machine& machine, Format format,
                              const std::function<void(Emitter&)>& emit_body) {
  const ForkDelay delay;  // LLVM has locks of its own
  Emitter emitter(name, machine);
  emit_body(emitter);
  return translate(emitter.finish(loop::kSuccess), machine, format);
}

}  // namespace

std::string symbol_name(const loop::Kernel& kernel) {
  return "frit_" + to_string(loop::digest(kernel));
}

std::string symbol_name(const Strip& strip) {
  return "frit_" + to_string(digest(to_string(strip)));
}

std::vector<Strip> strips_called_by(const loop::Kernel& kernel, const Machine& machine) {
  std::vector<Strip> strips;
  for (const loop::Stage& stage : kernel.stages) {
    if (!stage.is_contraction()) continue;
    std::ranges::move(cut_into_parts(stage, machine.blocking).functions(),
                      std::back_inserter(strips));
  }
  return strips;
}

std::string generate(const loop::Kernel& kernel, const Machine& machine, Format format) {
  return generate_function(symbol_name(kernel), machine, format, [&](Emitter& emitter) {
    Scope scope(emitter, kernel, machine.blocking);
    emitter.loop(emitter.begin_argument(), emitter.end_argument(),
                 [&](Value item) { emit_item(scope, kernel, item); });
  });
}

std::string generate(const Strip& strip, const Machine& machine, Format format) {
  return generate_function(symbol_name(strip), machine, format, [&](Emitter& emitter) {
    strip.is_in_place() ? emit_strip_in_place(emitter, strip, machine.blocking)
                        : emit_strip(emitter, strip, machine.blocking);
  });
}

}  // namespace frit::cpu
