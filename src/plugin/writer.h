// Turns the scalars of a user's lowering into instructions. A scalar is a recipe, whose types are
// checked when it is made and whose instructions are written when they are needed. So a scalar from
// outside a reduction can be used inside the reduction, although an instruction cannot.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "graph/lowering.h"
#include "plugin/callback.h"

namespace frit::op::detail {

class Writer;

struct ScalarState {
  DType dtype = DType::kInt64;
  /// Whether the scalar is a plain number, which takes the dtype of the scalar beside it.
  bool is_plain = false;
  /// The value of a number that is written in the source.
  std::optional<frit::Scalar> literal;
  Scope scope = kEveryScope;
  std::function<loop::Value(Writer&)> write;
};

Scalar make_scalar(ScalarState state);
/// Gives a plain number this dtype, which must be able to hold the number. Any other scalar stays
/// as it is.
Scalar adapted(const Scalar& scalar, DType dtype);
/// Refuses a scalar that is not a bool. `use` names the operation in the message, such as "check".
void need_bool(const Scalar& scalar, std::string_view use);

class Writer {
 public:
  Writer(graph::Element& element, Scope scope);

  graph::Element& element() const { return element_; }
  /// Where instructions go now.
  loop::Builder& builder() const { return element_.builder(); }

  loop::Value write(const Scalar& scalar);
  sym::Expr write(const Size& size);
  /// Writes a size that must be the same for every element.
  sym::Expr extent(const Size& size);
  /// A size that stands for an int64, which the scalar itself checks to be below `extent`.
  Size position(const Scalar& checked, const sym::Expr& extent);
  loop::Value reduce(loop::Op combine, const Shape& extents,
                     const std::function<Scalar(const Index&)>& term);
  /// Writes the element that the lowering returns.
  loop::Value finish(const Scalar& result);

 private:
  enum class Reduction : uint8_t { kNone, kOpen, kClosed };

  graph::Element& element_;
  Scope scope_;
  Reduction reduction_ = Reduction::kNone;
  /// The loop indices that the current instructions may use.
  std::vector<sym::Expr> indices_;
  std::map<sym::Symbol, Scalar> positions_;
  std::map<std::pair<std::shared_ptr<const ScalarState>, const loop::Builder*>, loop::Value> done_;
};

}  // namespace frit::op::detail
