#include "graph/lowering.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/op_def.h"

namespace frit::graph {
namespace {

using loop::Op;
using loop::Stage;

// A tensor of sizes has no memory: its element is picked from the formulas.
loop::Value pick(loop::Builder& builder, const Value& value, const Expr& offset) {
  const std::vector<Expr>& contents = *value.contents;
  loop::Value result = builder.index(contents.back());
  for (int i = count_of(contents) - 2; i >= 0; --i) {
    result = select(builder.test(sym::equal(offset, i)), builder.index(contents[i]), result);
  }
  return cast(result, value.type.dtype);
}

}  // namespace

Element::Element(const Graph& graph, const Node& node, sym::Facts& facts,
                 std::vector<std::string>& faults)
    : Call(graph, node),
      result_(&graph[node.outputs[0]]),
      faults_(&faults),
      inner_(facts),
      body_(facts),
      index_(result_->rank()) {
  for (const int axis : result_->axis_order()) {
    index_[axis] = add_axis(stage_.axes, result().shape[axis]);
  }
}

loop::Value Element::load(int operand, const Index& index, std::optional<loop::Value> mask) {
  const Value& source = value(operand);
  if (source.contents) return pick(*builder_, source, element_offset(source, index));
  if (source.constant && source.constant->size() == 1) {
    return builder_->literal(source.constant->element(0));
  }
  // Wherever the load happens at all, the index on an axis of size 1 is 0.
  Index reduced = index;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (source.type.shape[axis] == 1) reduced[axis] = 0;
  }
  return builder_->load(node().inputs[operand], source.type.dtype, std::move(reduced), mask);
}

loop::Value Element::load_word(int operand, Index index, DType word, int64_t stride) {
  index.emplace_back(stride);
  return builder_->load(node().inputs[operand], word, std::move(index));
}

loop::Value Element::input(int operand) { return load(operand, broadcast_index(operand)); }

Index Element::broadcast_index(int operand, int kept) const {
  const Shape& sizes = value(operand).type.shape;
  const int skipped = count_of(index_) - count_of(sizes);
  Index index(index_.begin() + skipped, index_.end() - kept);
  for (int axis = 0; axis < count_of(index); ++axis) {
    if (sizes[axis] == result().shape[skipped + axis]) continue;
    if (body_.facts().proves(sym::equal(sizes[axis], result().shape[skipped + axis]))) continue;
    // The size is the result's or 1. This index is right in both cases, so nothing rests on a
    // proof.
    index[axis] = index[axis] * sym::min(sizes[axis] - 1, 1);
  }
  return index;
}

void Element::check(loop::Value condition, std::string_view problem) {
  builder_->check(condition, count_of(*faults_));
  faults_->push_back(fmt::format("node {} {}", node().origin, problem));
}

void Element::store_only_if(loop::Value condition) {
  is_stored_ = is_stored_ ? *is_stored_ & condition : condition;
}

loop::Value Element::reduce(Op combine, const Shape& extents,
                            const std::function<loop::Value(const Index&)>& term) {
  expect(stage_.kind == Stage::Kind::kMap, "an element has at most one reduction");
  const Index position =
      map_to_vector(extents, [&](const Expr& extent) { return add_axis(stage_.reduced, extent); });
  builder_ = &inner_;
  const loop::Value value = term(position);
  builder_ = &body_;
  stage_.kind = Stage::Kind::kReduce;
  stage_.accumulators = {{combine, value.id}};
  return body_.accumulator(0, value.type());
}

loop::Value Element::reduce_window(Op combine, const Shape& extents,
                                   const std::function<loop::Value(const Index&)>& term) {
  const loop::Value total = reduce(combine, extents, term);
  stage_.is_window = !stage_.reduced.empty();
  return total;
}

bool Element::make_innermost(const Expr& index) {
  const auto found = std::ranges::find(stage_.axes, index.symbol(), &loop::Axis::index);
  if (found == stage_.axes.end()) return false;
  std::rotate(found, found + 1, stage_.axes.end());
  return true;
}

loop::Value Element::contract(const Expr& column, const Shape& extents,
                              const std::function<Factors(const Index&)>& factors, Op product) {
  bool are_loads = false;
  DType stored = DType::kFloat32;
  const loop::Value sum = reduce(Op::kAdd, extents, [&](const Index& position) {
    const auto [left, right] = factors(position);
    are_loads = left.instruction().op == Op::kLoad && right.instruction().op == Op::kLoad;
    stored = right.instruction().dtype;
    return apply(product, left, right);
  });
  if (are_loads) move_column_last(column);
  if (stage_.is_contraction() && is_16_bit_float(stored)) stage_.precision = stored;
  return sum;
}

loop::Value Element::contract_in_blocks(
    const Expr& column, const Shape& extents, const std::function<Factors(const Index&)>& factors,
    Op product, const std::function<loop::Value(loop::Value, const Expr&)>& scale) {
  const loop::Value total = reduce(Op::kAdd, extents, [&](const Index& position) {
    const auto [left, right] = factors(position);
    const loop::Value term = apply(product, left, right);
    return scale(inner_.add({.op = Op::kBlockSum,
                             .dtype = term.type(),
                             .operands = {term.id, loop::kNone, loop::kNone},
                             .index = {position[0]}}),
                 position[0]);
  });
  move_column_last(column);
  return total;
}

// With a single column or a single term there is nothing to reuse, and the stage stays a reduction.
void Element::move_column_last(const Expr& column) {
  if (!stage_.reduced.empty() && make_innermost(column)) stage_.kind = Stage::Kind::kContract;
}

Element::UpdatePoint Element::update(const Shape& parallel, const Shape& ordered) {
  stage_ = {.kind = Stage::Kind::kUpdate};
  const auto along = [this](std::vector<loop::Axis>& axes, const Shape& extents) {
    return map_to_vector(extents, [&](const Expr& extent) { return add_axis(axes, extent); });
  };
  return {along(stage_.axes, parallel), along(stage_.reduced, ordered)};
}

loop::Value Element::current(const Index& index) {
  return body_.load(node().outputs[0], result().dtype, index);
}

std::pair<Expr, Expr> Element::split_axis(int axis, const Expr& outer_extent,
                                          const Expr& inner_extent) {
  // An axis that is known to have one element has no loop to split.
  if (outer_extent == 1 || index_[axis] == 0) return {0, index_[axis]};
  if (inner_extent == 1) return {index_[axis], 0};
  std::vector<loop::Axis> parts;
  const Expr outer = add_axis(parts, outer_extent);
  const Expr inner = add_axis(parts, inner_extent);
  const auto whole = std::ranges::find(stage_.axes, index_[axis].symbol(), &loop::Axis::index);
  stage_.axes.insert(stage_.axes.erase(whole), parts.begin(), parts.end());
  index_[axis] = (outer * inner_extent) + inner;
  return {outer, inner};
}

std::pair<Expr, Expr> Element::tile_axis(int axis, int64_t length) {
  const Expr size = result().shape[axis];
  if (index_[axis] == 0) return {0, 0};
  const auto whole = std::ranges::find(stage_.axes, index_[axis].symbol(), &loop::Axis::index);
  std::vector<loop::Axis> parts;
  const Expr tile = add_axis(parts, sym::ceil_div(size, length));
  const Expr inside = add_axis(parts, length);
  stage_.axes.insert(stage_.axes.erase(whole), parts.begin(), parts.end());
  index_[axis] = (tile * length) + inside;
  store_only_if(body_.test(sym::less(index_[axis], size)));
  return {tile, inside};
}

Stage Element::finish(loop::Value element) {
  body_.store(node().outputs[0], result().dtype, index_, element, is_stored_);
  stage_.inner = inner_.body();
  stage_.body = body_.body();
  return std::move(stage_);
}

Expr Element::add_axis(std::vector<loop::Axis>& axes, const Expr& extent) {
  const Expr simple = body_.facts().simplify(extent);
  if (simple == 1) return 0;
  axes.push_back({body_.facts().new_index(simple), simple});
  return axes.back().index;
}

Stage lower(const Graph& graph, const Node& node, sym::Facts& facts,
            std::vector<std::string>& faults) {
  Element element(graph, node, facts, faults);
  return element.finish(node.op->lowering()(element));
}

Stage lower_start(const Graph& graph, const Node& node, sym::Facts& facts) {
  std::vector<std::string> no_faults;
  Element element(graph, node, facts, no_faults);
  return element.finish(element.load(0, element.index()));
}

Expr element_offset(const Value& value, const Index& index) {
  const std::vector<Expr> strides = value.strides();
  Expr offset;
  for (int axis = 0; axis < value.rank(); ++axis) offset = offset + (index[axis] * strides[axis]);
  return offset;
}

// Cuts both shapes wherever the sizes so far multiply to the same expression. Division and modulo
// are then needed only inside a piece, and an axis that the reshape leaves alone keeps its index.
Index reshape_index(const Index& index, const Shape& from, const Shape& to) {
  Index result(to.size());
  int from_begin = 0;
  int to_begin = 0;
  const auto convert = [&](int from_end, int to_end) {
    Expr flat;
    for (; from_begin < from_end; ++from_begin)
      flat = (flat * from[from_begin]) + index[from_begin];
    while (to_begin < to_end && to[to_begin] == 1) ++to_begin;
    for (int axis = to_end - 1; axis >= to_begin; --axis) {
      result[axis] = axis == to_begin ? flat : sym::mod(flat, to[axis]);
      flat = sym::floor_div(flat, to[axis]);
    }
    to_begin = to_end;
  };
  for (int from_end = 1; from_end < count_of(from); ++from_end) {
    const Expr piece = sym::product(std::span(from).subspan(from_begin, from_end - from_begin));
    Expr other = 1;
    for (int to_end = to_begin + 1; to_end <= count_of(to); ++to_end) {
      other = other * to[to_end - 1];
      if (other != piece) continue;
      convert(from_end, to_end);
      break;
    }
  }
  convert(count_of(from), count_of(to));
  return result;
}

}  // namespace frit::graph
