#include "input_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "files.h"
#include "seeded.h"

namespace frit::cli {
namespace {

// The name of an archive may have an equals sign too.
Inputs read_argument(const Model& model, const std::string& argument) {
  const size_t equals = argument.find('=');
  if (argument.ends_with(".npz") &&
      (equals == std::string::npos || std::filesystem::exists(argument))) {
    return read_archive(argument, model);
  }
  if (equals == std::string::npos) {
    throw UsageError(fmt::format("-i takes NAME=FILE or a .npz file, not '{}'", argument));
  }
  const std::string name = argument.substr(0, equals);
  return {{name, read_tensor(argument.substr(equals + 1), model, name)}};
}

Inputs read_inputs(const Model& model, std::span<const std::string> arguments) {
  Inputs inputs;
  for (const std::string& argument : arguments) {
    Inputs more = read_argument(model, argument);
    inputs.merge(more);
    if (!more.empty())
      throw UsageError(fmt::format("input '{}' is given twice", more.begin()->first));
  }
  return inputs;
}

void announce(const TensorInfo& input, const Dimensions& dimensions) {
  std::vector<std::string> sizes;
  for (size_t axis = 0; axis < input.shape->size(); ++axis) {
    if (const auto* fixed = std::get_if<int64_t>(&(*input.shape)[axis])) {
      sizes.push_back(fmt::to_string(*fixed));
    } else {
      const std::string name = dimension_name(input, axis);
      sizes.push_back(fmt::format("{}={}", printable(name), dimensions.at(name).text()));
    }
  }
  fmt::print(stderr, "frit: input '{}' gets seeded data: {} [{}]\n", printable(input.name),
             dtype_name(input.dtype), fmt::join(sizes, ", "));
}

// A default that a file replaces may share the name of a dimension with a seeded input.
std::vector<TensorInfo> with_replaced_defaults(std::vector<TensorInfo> inputs, const Model& model,
                                               const Inputs& given) {
  for (const TensorInfo& input : model.overridable_initializers()) {
    if (given.contains(input.name)) inputs.push_back(input);
  }
  return inputs;
}

}  // namespace

InputSource::InputSource(const Model& model, const Arguments& arguments)
    : given_(read_inputs(model, arguments.inputs)), containers_(model, given_) {
  Shapes shapes = parse_shapes(containers_.inputs(), arguments.shapes);
  for (const auto& [name, tensor] : given_) {
    if (!shapes.emplace(name, tensor.shape()).second) {
      throw UsageError(fmt::format("input '{}' has both a file and a --shape", name));
    }
  }
  dimensions_ = choose_dimensions(with_replaced_defaults(containers_.inputs(), model, given_),
                                  shapes, arguments.dimensions);
  for (TensorInfo input : containers_.inputs()) {
    if (given_.contains(input.name)) continue;
    if (const auto shape = shapes.find(input.name); shape != shapes.end()) {
      input.shape.emplace(shape->second.begin(), shape->second.end());
    }
    if (!input.shape) {
      throw UsageError(
          fmt::format("the model does not say what rank input '{0}' has, so give it "
                      "with -i {0}=FILE or --shape {0}=SIZES",
                      input.name));
    }
    announce(input, dimensions_);
    seeded_.push_back(std::move(input));
  }
}

bool InputSource::varies() const {
  return std::ranges::any_of(dimensions_, [](const auto& entry) { return entry.second.varies(); });
}

Inputs InputSource::next() {
  std::map<std::string, int64_t> sizes;
  for (const auto& [name, range] : dimensions_) {
    sizes[name] = std::uniform_int_distribution(range.least, range.greatest)(random_);
  }
  Inputs inputs = given_;
  for (const TensorInfo& input : seeded_) {
    std::vector<int64_t> shape;
    for (size_t axis = 0; axis < input.shape->size(); ++axis) {
      const auto* fixed = std::get_if<int64_t>(&(*input.shape)[axis]);
      shape.push_back(fixed != nullptr ? *fixed : sizes.at(dimension_name(input, axis)));
    }
    inputs.emplace(input.name, seeded_tensor(input.dtype, std::move(shape), random_()));
  }
  return containers_.spread(std::move(inputs));
}

void InputSource::advise(const InputError& error) const {
  throw InputError(
      fmt::format("{}\n  The seeded inputs may not suit this model. Set their sizes with "
                  "--dim NAME=SIZE or --shape NAME=SIZES, or give data with -i NAME=FILE",
                  error.what()));
}

}  // namespace frit::cli
