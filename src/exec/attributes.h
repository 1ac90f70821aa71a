// The named, fixed parameters of a node.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "sym/expr.h"
#include "tensor/constant.h"

namespace frit::exec {

using sym::Expr;
using Shape = std::vector<Expr>;
using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;
using Texts = std::vector<std::string>;

/// Only the operators that decompositions make take symbolic sizes.
using Attribute =
    std::variant<int64_t, double, std::string, DType, Integers, Shape, ConstantPtr, Reals, Texts>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace frit::exec
