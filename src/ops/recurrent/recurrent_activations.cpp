// The activations that a recurrent layer may name, and the alphas and betas that they take.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "ops/recurrent/recurrence.h"

namespace frit::ops {
namespace {

// An activation that takes an alpha or a beta has the default of that parameter here.
struct ActivationFunction {
  std::string_view name;
  std::optional<double> alpha;
  std::optional<double> beta;
};

constexpr auto kActivations = std::to_array<ActivationFunction>({
    {"Affine", 1, 0},
    {"Elu", 1},
    {"HardSigmoid", 0.2, 0.5},
    {"LeakyRelu", 0.01},
    {"Relu"},
    {"ScaledTanh", 1, 1},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1},
});

// Exporters write the names in either case.
const ActivationFunction& find_activation(const graph::Call& call, std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* found = std::ranges::find_if(kActivations, [&](const ActivationFunction& each) {
    return std::ranges::equal(each.name, name, {}, lower, lower);
  });
  if (found == kActivations.end())
    call.invalid(fmt::format("has the unknown activation '{}'", name));
  return *found;
}

// Hands out a list's items in turn, only to the activations that take such a parameter.
class Parameters {
 public:
  Parameters(const graph::Call& layer, std::string_view name)
      : given_(layer.has_attribute(name) ? layer.attribute<Reals>(name) : Reals()) {}

  double take(std::optional<double> usual) {
    return usual && next_ < given_.size() ? given_[next_++] : usual.value_or(0);
  }

 private:
  Reals given_;
  size_t next_ = 0;
};

}  // namespace

std::vector<Attributes> activations_of(const graph::Call& layer, const Texts& usual,
                                       int directions) {
  const Texts given =
      layer.has_attribute("activations") ? layer.attribute<Texts>("activations") : Texts();
  const int count = count_of(usual);
  // ONNX's default for RNN has two names, even for one direction, and exporters write that default
  // out.
  const bool has_spare = count == 1 && given.size() == 2;
  if (!given.empty() && count_of(given) != count * directions && !has_spare) {
    layer.invalid(fmt::format("needs {} activations, not {}", count * directions, given.size()));
  }
  Parameters all_alphas(layer, "activation_alpha");
  Parameters all_betas(layer, "activation_beta");
  std::vector<Attributes> settings;
  for (int direction = 0; direction < directions; ++direction) {
    Texts names;
    Reals alphas;
    Reals betas;
    for (int i = 0; i < count; ++i) {
      const ActivationFunction& activation =
          find_activation(layer, given.empty() ? usual[i] : given[(direction * count) + i]);
      names.emplace_back(activation.name);
      alphas.push_back(all_alphas.take(activation.alpha));
      betas.push_back(all_betas.take(activation.beta));
    }
    settings.push_back({{"activations", names}, {"alphas", alphas}, {"betas", betas}});
  }
  return settings;
}

Handle activate(const graph::Call& step, int position, Handle x) {
  const ActivationFunction& activation =
      find_activation(step, step.attribute<Texts>("activations")[position]);
  const double alpha = step.attribute<Reals>("alphas")[position];
  const double beta = step.attribute<Reals>("betas")[position];
  // ONNX has no operator for Affine or ScaledTanh.
  if (activation.name == "Affine") return (x * x.like(alpha)) + x.like(beta);
  if (activation.name == "ScaledTanh") return call("Tanh", {x * x.like(beta)}) * x.like(alpha);
  Attributes attributes;
  if (activation.alpha) attributes["alpha"] = alpha;
  if (activation.beta) attributes["beta"] = beta;
  return call(activation.name, {x}, std::move(attributes));
}

}  // namespace frit::ops
