// Einsum, as diagonals and sums of single operands, and then matrix products of two operands at a
// time.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/common.h"
#include "ops/linalg/equation.h"

namespace frit::ops {
namespace {

// A value with a distinct label on each axis.
struct Factor {
  Handle value;
  Labels labels;

  bool has(int label) const { return contains(labels, label); }
  int axis_of(int label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }
};

template <typename Predicate>
Labels filtered(Labels labels, const Predicate& keep) {
  std::erase_if(labels, [&](int label) { return !keep(label); });
  return labels;
}

Labels joined(Labels first, const Labels& second) {
  for (const int label : second) append_unique(first, label);
  return first;
}

Factor take_diagonals(const Expansion& x, Handle value, const Labels& labels) {
  Factor factor{value, {}};
  Integers axes;
  Shape shape;
  for (int axis = 0; axis < value.rank(); ++axis) {
    axes.push_back(position_or_append(factor.labels, labels[axis]));
    if (axes.back() == count_of(shape)) shape.push_back(value.shape()[axis]);
    x.env().require(sym::equal(shape[axes.back()], value.shape()[axis]),
                    "equal sizes where a term repeats a letter");
  }
  if (factor.labels == labels) return factor;
  return {call("frit.Diagonal", {value}, {{"axes", axes}, {"shape", shape}}), factor.labels};
}

// The factors that are still to be multiplied, and the labels that the result keeps.
class Product {
 public:
  Product(const Expansion& x, const Equation& equation) : result_(equation.result) {
    for (int operand = 0; operand < x.operand_count(); ++operand) {
      factors_.push_back(take_diagonals(x, x.input(operand), equation.operands[operand]));
      const auto& [value, labels] = factors_.back();
      for (int axis = 0; axis < value.rank(); ++axis) {
        Expr& size = sizes_.try_emplace(labels[axis], 1).first->second;
        size = x.env().broadcast(size, value.shape()[axis]);
      }
    }
    for (auto& [label, size] : sizes_) size = x.env().facts().simplify(size);
    for (Factor& factor : factors_) {
      broadcast(factor);
      for (const int label : factor.labels) ++uses_[label];
    }
    for (const int label : result_) ++uses_[label];
  }

  Handle evaluate() {
    const DType dtype = factors_[0].value.dtype();
    const DType working = working_type(dtype);
    for (Factor& factor : factors_) {
      factor = sum_own_axes({cast(factor.value, working), factor.labels});
    }
    while (factors_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      factors_[first] = multiply(factors_[first], factors_[second]);
      factors_.erase(factors_.begin() + second);
    }
    return cast(aligned(factors_[0], result_), dtype);
  }

 private:
  Shape sizes_of(const Labels& labels) const {
    return map_to_vector(labels, [&](int label) { return sizes_.at(label); });
  }

  // A factor is the same all along an axis of size 1, so the factor loses that axis's label.
  void broadcast(Factor& factor) const {
    const Shape own = factor.value.shape();
    Shape shape = own;
    std::erase(shape, Expr(1));
    const Labels labels =
        filtered(factor.labels, [&](int label) { return own[factor.axis_of(label)] != 1; });
    factor = {expand(reshape(factor.value, shape), sizes_of(labels)), labels};
  }

  // Narrow integers wrap alike in int32. 16-bit floats widen, unless one product is all the work.
  DType working_type(DType dtype) const {
    if (!is_float(dtype)) return dtype_size(dtype) < 4 ? DType::kInt32 : dtype;
    const bool has_own_sum = std::ranges::any_of(
        uses_, [&](const auto& use) { return use.second == 1 && !contains(result_, use.first); });
    return has_own_sum || factors_.size() > 2 ? compute_type(dtype) : dtype;
  }

  Factor sum_own_axes(const Factor& factor) const {
    const Labels own = filtered(factor.labels, [&](int label) { return uses_.at(label) == 1; });
    const Labels kept = filtered(factor.labels, [&](int label) { return uses_.at(label) > 1; });
    const Integers axes =
        map_to_vector(own, [&](int label) { return int64_t{factor.axis_of(label)}; });
    return {reshape(reduce(factor.value, "sum", axes), sizes_of(kept)), kept};
  }

  // The labels that `a` and `b` share, and that neither the result nor another factor has.
  Labels summed_between(const Factor& a, const Factor& b) const {
    return filtered(a.labels, [&](int label) { return b.has(label) && uses_.at(label) == 2; });
  }

  // Sizes are unknown, so the measure is the rank of the product, and then the depth of the
  // product's loop nest.
  std::pair<int, int> cheapest_pair() const {
    std::pair best{0, 1};
    std::pair least{INT32_MAX, 0};
    for (int first = 0; first < count_of(factors_); ++first) {
      for (int second = first + 1; second < count_of(factors_); ++second) {
        const int loops = count_of(joined(factors_[first].labels, factors_[second].labels));
        const std::pair cost{loops - count_of(summed_between(factors_[first], factors_[second])),
                             loops};
        if (cost >= least) continue;
        least = cost;
        best = {first, second};
      }
    }
    return best;
  }

  static Handle permuted(const Factor& factor, const Labels& order) {
    const Labels present = filtered(order, [&](int label) { return factor.has(label); });
    return transpose(factor.value, map_to_vector(present, [&](int label) {
                       return int64_t{factor.axis_of(label)};
                     }));
  }

  // The factor, with an axis for each label of `order`. An axis has size 1 if the factor lacks its
  // label.
  Handle aligned(const Factor& factor, const Labels& order) const {
    const auto size_of = [&](int label) { return factor.has(label) ? sizes_.at(label) : Expr(1); };
    return reshape(permuted(factor, order), map_to_vector(order, size_of));
  }

  Handle as_matrices(const Factor& factor, const Labels& batch, const Labels& rows,
                     const Labels& columns) const {
    Shape shape = sizes_of(batch);
    shape.insert(shape.end(), {sym::product(sizes_of(rows)), sym::product(sizes_of(columns))});
    return reshape(permuted(factor, joined(joined(batch, rows), columns)), shape);
  }

  Factor multiply(Factor left, Factor right) {
    // The result's last axis is best made of columns, along which a product is stored.
    if (!result_.empty() && left.has(result_.back()) && !right.has(result_.back()))
      std::swap(left, right);
    const Labels summed = summed_between(left, right);
    const Labels batch = filtered(
        left.labels, [&](int label) { return right.has(label) && !contains(summed, label); });
    const Labels rows = filtered(left.labels, [&](int label) { return !right.has(label); });
    const Labels columns = filtered(right.labels, [&](int label) { return !left.has(label); });
    for (const int label : batch) --uses_[label];

    const Labels labels = joined(joined(batch, rows), columns);
    if (summed.empty())
      return {call("Mul", {aligned(left, labels), aligned(right, labels)}), labels};
    const Handle product = call("MatMul", {as_matrices(left, batch, rows, summed),
                                           as_matrices(right, batch, summed, columns)});
    return {reshape(product, sizes_of(labels)), labels};
  }

  std::vector<Factor> factors_;
  Labels result_;
  std::map<int, Expr> sizes_;
  /// How many of the factors and the result have each label.
  std::map<int, int> uses_;
};

OpDef diagonal() {
  return OpDef("frit.Diagonal", "Axis i of the data follows axis axes[i] of the result.")
      .input("data")
      .output("diagonal")
      .required_attribute<Integers>("axes")
      .required_attribute<Shape>("shape")
      .trait(Trait::kView)
      .shape(shaped_by_attribute)
      .lower([](Element& e) {
        const auto position = [&](int64_t axis) { return e.index()[axis]; };
        return e.load(0, map_to_vector(e.attribute<Integers>("axes"), position));
      });
}

}  // namespace

void add_einsum(Registry& registry) {
  registry.add(diagonal());
  registry.add(
      OpDef("Einsum", "Sums of products over axes that an equation names, as numpy.einsum.")
          .variadic_input("Inputs")
          .output("Output")
          .dtypes(kNumericTypes)
          .required_attribute<std::string>("equation")
          .decompose([](Expansion& x) { return Product(x, read_equation(x)).evaluate(); }));
}

}  // namespace frit::ops
