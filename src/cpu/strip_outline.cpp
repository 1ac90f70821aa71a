// Takes the inner loops out of a contraction, and leaves behind whatever would tie the loops to
// that one contraction.
#include "base/fail.h"
#include "base/ranges.h"
#include "cpu/strip.h"
#include "cpu/strip_values.h"
#include "loop/contraction.h"
#include "loop/printer.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

class Outliner {
 public:
  Outliner(const Stage& stage, int rows, std::span<const Expr> lengths)
      : stage_(stage),
        lengths_(lengths),
        has_blocks_(stage.block_sum() != loop::kNone),
        strip_{.rows = rows,
               .panel = stage.panel,
               .run_length = stage.run_length,
               .product = stage.product(),
               .row_loads = {0}} {}

  StripCall run() {
    for (int id = strip_.product; id < count_of(stage_.inner); ++id) {
      const Instruction& load = stage_.inner[id];
      if (load.op == loop::Op::kLoad && !load.depends_on(column())) strip_.row_loads.push_back(id);
    }
    strip_.panels = {new_index(), strip_argument(kStripPanels)};
    const int outside = axes_outside_blocks(stage_);
    if (has_extra_axis()) strip_.depth.push_back({new_index(), argument(1)});
    for (int i = 0; i < count_of(lengths_); ++i) {
      // A head of a known size needs no code for what is left after whole vectors.
      const bool is_kept = i >= outside || (strip_.is_in_place() && lengths_[i].constant());
      strip_.depth.push_back({new_index(), is_kept ? lengths_[i] : argument(lengths_[i])});
    }
    copy_body();
    strip_.size_count = first_own_argument() + count_of(sizes_);
    return {std::move(strip_), std::move(loads_), std::move(sizes_)};
  }

 private:
  Symbol new_index() { return {Symbol::Kind::kIndex, index_count_++}; }

  Symbol column() const { return stage_.axes.back().index; }
  int first_own_argument() const {
    return kStripRowOffsets + (strip_.rows * count_of(strip_.row_loads));
  }

  // A single reduced axis gets two loops, so that pointwise and wider convolutions share their
  // function. A single block gets a loop over the blocks.
  bool has_extra_axis() const {
    return !strip_.is_in_place() && axes_outside_blocks(stage_) == (has_blocks_ ? 0 : 1);
  }

  Expr argument(const Expr& value) {
    sizes_.push_back(value);
    return strip_argument(first_own_argument() + count_of(sizes_) - 1);
  }

  void copy_body() {
    strip_.body = stage_.inner;
    for (int id = 0; id < count_of(strip_.body); ++id) {
      Instruction& copy = strip_.body[id];
      if (copy.op == loop::Op::kBlockSum) copy.index.clear();
      if (copy.op == loop::Op::kIndex) copy.index = {any_formula(copy.index[0])};
      if (copy.op != loop::Op::kLoad) continue;
      copy.index = {steps(copy.index[0])};
      copy.ref = count_of(loads_);
      loads_.push_back(stage_.inner[id]);
    }
  }

  // The function's axis for one of the stage's reduced axes.
  const Axis& depth_of(int position) const {
    return strip_.depth[position + strip_.depth.size() - stage_.reduced.size()];
  }

  static Expr stride(const Expr& offset, Symbol index) {
    const std::optional<sym::Linear> linear = sym::linear_in(offset, index);
    expect(linear.has_value(), "a contraction's loads step evenly");
    return linear->stride;
  }

  // How far a load moves from where the caller points it. Only the innermost stride and a block's
  // strides are kept as numbers, since those strides become part of the instructions.
  Expr steps(const Expr& offset) {
    Expr moved = has_extra_axis() && !has_blocks_ ? argument(0) * strip_.depth[0].index : 0;
    for (int i = 0; i < count_of(stage_.reduced); ++i) {
      const Expr step = stride(offset, stage_.reduced[i].index);
      const bool is_kept = step.constant() && (has_blocks_ || i + 1 == count_of(stage_.reduced));
      moved = moved + ((is_kept ? step : argument(step)) * depth_of(i).index);
    }
    if (!offset.depends_on(column())) return moved;
    if (strip_.is_in_place()) {
      const Expr step = stride(offset, column());
      return moved + ((step.constant() ? step : argument(step)) * strip_.panels.index);
    }
    const Expr by_panels = sym::substitute(offset, {{column(), Expr(column()) * stage_.panel}});
    return moved + (argument(stride(by_panels, column())) * strip_.panels.index);
  }

  Expr any_formula(const Expr& formula) {
    sym::Substitution own;
    for (int i = 0; i < count_of(stage_.reduced); ++i) {
      const Symbol index = stage_.reduced[i].index;
      if (!formula.depends_on(index)) continue;
      const bool is_cut = lengths_[i] != stage_.reduced[i].extent;
      own[index] = (is_cut ? argument(index) : 0) + depth_of(i).index;
    }
    for (const Symbol symbol : formula.symbols()) {
      if (!own.contains(symbol)) own[symbol] = argument(symbol);
    }
    return sym::substitute(formula, own);
  }

  const Stage& stage_;
  std::span<const Expr> lengths_;
  bool has_blocks_;
  Strip strip_;
  int index_count_ = 0;
  std::vector<Instruction> loads_;
  std::vector<Expr> sizes_;
};

}  // namespace

StripCall outline_strip(const Stage& stage, int rows, std::span<const Expr> lengths) {
  return Outliner(stage, rows, lengths).run();
}

std::string to_string(const Strip& strip) {
  return fmt::format("strip of {} sizes, {} rows, panels of {}, runs of {}, over {} {}\n{}",
                     strip.size_count, strip.rows, strip.panel, strip.run_length,
                     loop::axes_text({strip.panels}), loop::axes_text(strip.depth),
                     loop::body_text(strip.body, "  "));
}

}  // namespace frit::cpu
