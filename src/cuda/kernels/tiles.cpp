#include "cuda/kernels/tiles.h"

#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cuda/kernels/runs.h"
#include "fusion/axes.h"
#include "loop/contraction.h"

namespace frit::cuda {
namespace {

// A pipeline polls after so many steps, which take about a millisecond.
constexpr int64_t kStepsPerPoll = 1024;

// The factors of a term that are the same for a whole launch.
Expr fixed_part(sym::Term term) {
  std::erase_if(term.factors, [](const sym::Atom& atom) {
    return std::ranges::count(Expr(atom).symbols(), Symbol::Kind::kIndex, &Symbol::kind) > 0;
  });
  return term.factors.empty() ? Expr(term.coefficient) : Expr({term}, 0);
}

class TileFiller {
 public:
  TileFiller(Scope& scope, const Factor& factor, const PlacedTile& tile, Value first_across,
             Value first_depth, int threads)
      : scope_(scope),
        e_(scope.emitter()),
        factor_(factor),
        tile_(tile),
        threads_(threads),
        body_(factor.body),
        line_axis_(factor.across),
        vector_axis_(scope.new_axis(factor.depth_extent())),
        first_line_(first_across),
        first_in_line_(first_depth) {
    for (loop::Instruction& instruction : body_) {
      for (Expr& index : instruction.index)
        index = fusion::at_position(index, factor.depth, vector_axis_.index);
    }
    if (tile.has_depth_lines) return;
    std::swap(line_axis_, vector_axis_);
    std::swap(first_line_, first_in_line_);
  }

  void run() {
    e_.branch(can_copy(), [&] { copy_vectors(); }, [&] { compute_vectors(); });
  }

 private:
  // One vector of the tile.
  struct Place {
    Pointer to;
    Value line;
    Value in_line;
    Value is_inside;
  };

  int vectors_in_line() const { return tile_.line_length() / tile_.vector(); }
  int vector_count() const { return tile_.lines() * vectors_in_line(); }

  // Whether each vector of the tile is an aligned vector of memory, or lies wholly past the end.
  // The answer is the same for all of a launch.
  Value can_copy() {
    const Value no = e_.constant(Scalar::lowest(DType::kBool));
    const loop::Instruction& load = factor_.body[0];
    const Axis& along = tile_.has_depth_lines ? factor_.depth.back() : factor_.across;
    if (factor_.body.size() > 1 || load.dtype != tile_.dtype || !is_along(load, along.index))
      return no;
    const Expr start = load.index[0] - along.index;
    std::vector<Expr> multiples = map_to_vector(start.terms(), fixed_part);
    multiples.insert(multiples.end(), {start.offset(), along.extent});
    Value result = e_.is_aligned(scope_.address(load.ref, 0), kVectorBytes);
    for (const Expr& multiple : multiples) {
      const Expr rest = scope_.facts().simplify(sym::mod(multiple, tile_.vector()));
      if (rest.constant().value_or(0) != 0) return no;
      result = result & equal(scope_.evaluate(rest), e_.integer(0));
    }
    return result;
  }

  // The place of the vector `further` after `vector`. Binds the line's index.
  Place enter(Value vector, int further) {
    const int count = vectors_in_line();
    // Where the threads cover whole lines, all of a thread's vectors have one position in their
    // lines.
    const int lines_further = further % count == 0 ? further / count : 0;
    const Value own =
        e_.convert(vector + e_.number(further - (lines_further * count)), DType::kUInt32);
    const Value line = e_.convert(own / own.like(count), DType::kInt32);
    const Value in_line =
        (e_.convert(own, DType::kInt32) - (line * e_.number(count))) * e_.number(tile_.vector());
    const Pointer to =
        e_.offset(e_.offset(tile_.start, (line * e_.number(tile_.pitch())) + in_line),
                  e_.number(int64_t{lines_further} * tile_.pitch()));
    Place place{to, first_line_ + e_.convert(line + e_.number(lines_further), DType::kInt64),
                first_in_line_ + e_.convert(in_line, DType::kInt64)};
    place.is_inside = (place.line < scope_.evaluate(line_axis_.extent)) &
                      (place.in_line < scope_.evaluate(vector_axis_.extent));
    scope_.bind(line_axis_.index, place.line);
    return place;
  }

  void copy_vectors() {
    for (int first = 0; first < vector_count(); first += threads_) {
      const int left = vector_count() - first;
      e_.branch(left < threads_ ? e_.thread() < e_.number(left)
                                : e_.constant(Scalar::highest(DType::kBool)),
                [&] {
                  const Place place = enter(e_.thread(), first);
                  scope_.bind(vector_axis_.index, place.in_line);
                  e_.copy_async(place.to, scope_.address(body_[0].ref, body_[0].index[0]),
                                place.is_inside);
                });
    }
  }

  // An operand that is decoded, converted or not aligned passes through registers.
  void compute_vectors() {
    const int width = tile_.vector();
    scope_.for_steps(
        e_.thread(), e_.number(vector_count()), e_.number(threads_), [&](Value vector) {
          const Place place = enter(vector, 0);
          const Value is_whole = place.is_inside & (place.in_line + e_.integer(width) <=
                                                    scope_.evaluate(vector_axis_.extent));
          e_.branch(!is_whole, [&] {
            e_.store_aligned(place.to,
                             Values(width, e_.constant(Scalar::from_integer(place.to.element, 0))));
          });
          const auto compute = [&](const Run& run) {
            const Values elements = emit_body(scope_, body_, {.run = run}).back();
            Values stored(run.width);
            for (int point = 0; point < run.width; ++point)
              stored[point] = to_memory(at_point(elements, point), tile_.dtype);
            const Value within =
                run.width == width ? e_.integer(0) : scope_.evaluate(run.first) - place.in_line;
            e_.store_aligned(e_.offset(place.to, within), stored);
          };
          e_.branch(place.is_inside, [&] {
            visit_run(scope_, vector_axis_, width, place.in_line / e_.integer(width), compute);
          });
        });
  }

  Scope& scope_;
  Emitter& e_;
  const Factor& factor_;
  const PlacedTile& tile_;
  int threads_;
  /// The factor's body, with one index for all its depth.
  loop::Body body_;
  /// The axis that counts the tile's lines, and the axis along which the lines run.
  Axis line_axis_;
  Axis vector_axis_;
  Value first_line_;
  Value first_in_line_;
};

}  // namespace

PlacedTile PlacedTile::at_offset(const Tile& tile, Value offset, Emitter& e) {
  return {tile, {e.offset(e.shared_memory(), offset).address, codegen::memory_type(tile.dtype)}};
}

Pointer PlacedTile::element(Value across_position, Value depth_position) const {
  if (!has_depth_lines) std::swap(across_position, depth_position);
  return start.address.emitter->offset(
      start, (across_position * across_position.like(pitch())) + depth_position);
}

PlacedTile PlacedTile::from(Value across_position, Value depth_position) const {
  return {*this, element(across_position, depth_position)};
}

Factor Factor::left_of(const loop::Stage& contraction, const Axis& rows) {
  return {{contraction.left()},
          rows,
          contraction.reduced,
          contraction.precision.value_or(contraction.left().type())};
}

Factor Factor::right_of(const loop::Stage& contraction) {
  return {right_operand(contraction), contraction.axes.back(), contraction.reduced,
          contraction.precision.value_or(contraction.right().type())};
}

// A matrix instruction can transpose only elements of 16 bits, so integers keep lines along the
// depth.
Tile Factor::tile(int across_length, int depth_length) const {
  const auto lies_across = [&](const loop::Instruction& load) {
    return is_along(load, across.index) && load.depends_on(depth.back().index) &&
           !is_along(load, depth.back().index);
  };
  return {dtype, across_length, depth_length,
          !is_float(dtype) || std::ranges::none_of(body, lies_across)};
}

void fill_tile(Scope& scope, const Factor& factor, const PlacedTile& tile, Value first_across,
               Value first_depth, int threads) {
  TileFiller(scope, factor, tile, first_across, first_depth, threads).run();
}

// One loop both starts the pipeline and runs it, so that the code has only one copy of `fill`. The
// barrier shows each thread the others' copies, and frees the slot that was used last.
void run_pipeline(Scope& scope, int slots, Value steps, const StepVisitor& fill,
                  const StepVisitor& use) {
  Emitter& e = scope.emitter();
  const Value lead = e.integer(slots - 1);
  const Variable free_slot = e.variable(e.number(0));
  e.loop(e.integer(0), steps + lead, [&](Value step) {
    e.branch(equal(step & e.integer(kStepsPerPoll - 1), e.integer(0)), [&] {
      e.wait_for_copies(0);
      scope.exit_if_stopped();
    });
    e.wait_for_copies(slots - 2);
    e.barrier();
    const Value slot = e.get(free_slot);
    e.branch(step < steps, [&] { fill(slot, step); });
    e.commit_copies();
    const Value oldest = select(slot < e.number(slots - 1), slot + e.number(1), e.number(0));
    e.branch(lead <= step, [&] { use(oldest, step - lead); });
    e.set(free_slot, oldest);
  });
  e.wait_for_copies(0);
  e.barrier();
}

}  // namespace frit::cuda
