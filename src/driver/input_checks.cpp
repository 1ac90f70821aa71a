#include "driver/input_checks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sym/facts.h"

namespace frit::driver {
namespace {

std::string names_text(std::span<const TensorInfo> declared) {
  if (declared.empty()) return "none";
  return join(declared, ", ", [](const TensorInfo& info) { return in_quotes(info.name); });
}

void check_input(const TensorInfo& declared, const Tensor& given) {
  if (given.dtype() != declared.dtype) {
    fail<InputError>("input '{0}' has dtype {1}, but the model needs {2}: convert it to {2}",
                     declared.name, dtype_name(given.dtype()), dtype_name(declared.dtype));
  }
  const std::vector<int64_t>& shape = given.shape();
  if (std::ranges::any_of(shape, [](int64_t size) { return size > sym::kMaxSize; })) {
    fail<InputError>("input '{}' has shape {}, but no size may exceed {}", declared.name,
                     list_text(shape), sym::kMaxSize);
  }
  if (!declared.shape) return;
  if (shape.size() != declared.shape->size()) {
    fail<InputError>(
        "input '{}' has rank {} with shape {}, but the model needs rank {} with shape {}",
        declared.name, shape.size(), list_text(shape), declared.shape->size(),
        shape_text(*declared.shape));
  }
  for (int axis = 0; axis < count_of(shape); ++axis) {
    const auto* size = std::get_if<int64_t>(&(*declared.shape)[axis]);
    if (size == nullptr || *size == shape[axis]) continue;
    fail<InputError>("input '{}' has {} on axis {}, but the model needs {}: its shape is {}",
                     declared.name, shape[axis], axis, *size, shape_text(*declared.shape));
  }
}

}  // namespace

std::string shape_text(const std::vector<Dimension>& shape) {
  return "[" +
         join(shape, ", ",
              [](const Dimension& dimension) {
                if (const auto* size = std::get_if<int64_t>(&dimension))
                  return std::to_string(*size);
                const auto& name = std::get<std::string>(dimension);
                return name.empty() ? "?" : name;
              }) +
         "]";
}

int position_of(std::span<const TensorInfo> declared, const std::string& name,
                std::string_view role) {
  const auto found = std::ranges::find(declared, name, &TensorInfo::name);
  if (found == declared.end()) {
    fail<InputError>("the model has no {0} '{1}'; its {0}s are {2}", role, name,
                     names_text(declared));
  }
  return static_cast<int>(found - declared.begin());
}

std::vector<Tensor> checked_inputs(std::span<const TensorInfo> declared, const Inputs& given) {
  // A misspelt name is the likelier mistake, so an unknown name is reported before a missing input.
  const auto is_given = [&](const TensorInfo& info) { return given.contains(info.name); };
  if (given.size() != declared.size() || !std::ranges::all_of(declared, is_given)) {
    for (const auto& [name, tensor] : given) position_of(declared, name, "input");
    fail<InputError>("input '{}' is missing; the model's inputs are {}",
                     std::ranges::find_if_not(declared, is_given)->name, names_text(declared));
  }
  return map_to_vector(declared, [&](const TensorInfo& info) {
    const Tensor& tensor = given.at(info.name);
    check_input(info, tensor);
    return tensor;
  });
}

std::optional<Seconds> checked_timeout(const RunOptions& options) {
  const double seconds = options.timeout.value_or(Seconds(1)).count();
  if (seconds <= 0 || std::isnan(seconds)) {
    fail<InputError>("timeout is {}, but must be a positive number of seconds", seconds);
  }
  return options.timeout;
}

void check_out_is_asked_for(std::span<const TensorInfo> declared, const RunOptions& options) {
  for (const auto& [name, tensor] : options.out) {
    if (!options.outputs || contains(*options.outputs, name)) continue;
    position_of(declared, name, "output");
    fail<InputError>("out has '{}', which is not among the outputs that the call asks for", name);
  }
}

std::vector<int> chosen_outputs(std::span<const TensorInfo> declared, const OutputNames& asked) {
  if (asked) {
    return map_to_vector(
        *asked, [&](const std::string& name) { return position_of(declared, name, "output"); });
  }
  std::vector<int> all(declared.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace frit::driver
