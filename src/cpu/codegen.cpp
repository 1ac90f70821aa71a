#include "cpu/codegen.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/ranges.h"
#include "cpu/contraction_parts.h"
#include "cpu/stages.h"
#include "loop/arguments.h"
#include "loop/printer.h"
#include "loop/unrolling.h"
#include "os/locks.h"

namespace frit::cpu {
namespace {

// How far ahead a loop fetches. The distance has to be more than one tile: a quarter of this
// distance gains nothing.
constexpr int64_t kFetchBytes = int64_t{8} << 10;

// A loop down a few of a matrix's columns fetches its own columns, this many rows ahead.
constexpr int64_t kRowsAhead = 32;

std::optional<Expr> fetch_distance(const loop::Stage& stage, const loop::Instruction& access) {
  if (stage.is_window || is_short_reduction(stage) || !unrolled_axes(stage).empty())
    return std::nullopt;
  const int64_t in_order = kFetchBytes / dtype_size(access.dtype);
  std::vector<loop::Axis> axes = stage.axes;
  axes.insert(axes.end(), stage.reduced.begin(), stage.reduced.end());
  std::erase_if(axes, [&](const loop::Axis& axis) { return !access.depends_on(axis.index); });
  const auto columns = std::ranges::find_if(axes, [&](const loop::Axis& axis) {
    const std::optional<sym::Linear> linear = sym::linear_in(access.index[0], axis.index);
    return linear && linear->stride == 1;
  });
  if (columns == axes.end() || axes.size() == 1) return in_order;
  const bool is_innermost = columns + 1 == axes.end();
  const loop::Axis& rows = is_innermost ? *(columns - 1) : axes.back();
  const std::optional<Expr> by_rows = rows_ahead(rows.index, kRowsAhead)(access);
  if (!by_rows || *by_rows == columns->extent * kRowsAhead) return in_order;
  const Expr has_many = sym::indicator(sym::less(kRowsAhead, rows.extent));
  return in_order + (has_many * (*by_rows - in_order));
}

void emit_stage(Scope& scope, const loop::Stage& stage) {
  scope.fetch_distance = std::bind_front(fetch_distance, std::cref(stage));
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
