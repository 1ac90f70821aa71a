// A number that the host works out before any kernel runs, from sizes and from the elements of
// small inputs. The compiler and the guards evaluate a formula with the same code.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "loop/builder.h"
#include "sym/substitute.h"
#include "tensor/view.h"

namespace frit::loop {

/// The host reads no input with more elements. The longest operands that give sizes are Split's.
inline constexpr int64_t kMaxReadElements = 1024;

struct Formula {
  /// Literals, sizes, arithmetic, and loads from fixed places in the function's inputs. The last
  /// instruction is the result.
  Body body;

  Formula() = default;
  /// Copies `result` from its builder, with the instructions that `result` depends on.
  explicit Formula(Value result);

  bool is_constant() const;
  /// `scratch` only saves allocating.
  Scalar evaluate(std::span<const View> inputs, const sym::Bindings& sizes,
                  std::vector<Scalar>& scratch) const;
  /// The formula as text, such as "sr == 16000". `load_name` names the element that a load reads.
  std::string to_string(const std::function<std::string(const Instruction&)>& load_name,
                        const sym::Namer& namer) const;
};

}  // namespace frit::loop
