// Takes the inner loops out of a contraction, and leaves behind whatever would tie the loops to
// that one contraction.
#include "base/fail.h"
#include "base/ranges.h"
#include "cpu/strip.h"
#include "loop/contraction.h"
#include "loop/printer.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

int choose_rows(const RegisterBlocking& blocking, const Stage& stage) {
  // A vector of 8-byte elements takes two registers.
  const int rows = blocking.tile_rows(static_cast<int>(stage.panel) / blocking.lanes) /
                   (dtype_size(stage.left().type()) == 8 ? 2 : 1);
  // A right operand of more than a load and a cast needs registers of its own. On Zen 3, a product
  // with 4-bit weights takes a quarter longer if sums are spilled for the decoding.
  return right_instructions(stage).size() > 2 ? rows - 1 : rows;
}

class Outliner {
 public:
  Outliner(const Stage& stage, const RegisterBlocking& blocking, std::span<const Expr> lengths)
      : stage_(stage),
        lengths_(lengths),
        strip_{.rows = choose_rows(blocking, stage),
               .panel = stage.panel,
               .run_length = stage.run_length} {}

  StripCall run() {
    strip_.panels = {new_index(), size(kStripPanels)};
    // A single reduced axis gets two loops, so that pointwise and wider convolutions share their
    // function.
    if (stage_.reduced.size() == 1) strip_.depth.push_back({new_index(), argument(1)});
    for (const Expr& length : lengths_) strip_.depth.push_back({new_index(), argument(length)});
    copy_product();
    strip_.size_count = kStripRowOffsets + strip_.rows + count_of(sizes_);
    return {std::move(strip_), std::move(loads_), std::move(sizes_)};
  }

 private:
  static Expr size(int id) { return Symbol{Symbol::Kind::kSize, id}; }
  Symbol new_index() { return {Symbol::Kind::kIndex, index_count_++}; }

  Expr argument(const Expr& value) {
    sizes_.push_back(value);
    return size(kStripRowOffsets + strip_.rows + count_of(sizes_) - 1);
  }

  void copy_product() {
    strip_.product = stage_.inner;
    for (int id = 0; id < count_of(strip_.product); ++id) {
      Instruction& copy = strip_.product[id];
      if (copy.op == loop::Op::kIndex) copy.index = {any_formula(copy.index[0])};
      if (copy.op != loop::Op::kLoad) continue;
      copy.index = {steps(copy.index[0])};
      copy.ref = count_of(loads_);
      loads_.push_back(id);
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

  // How far a load moves from where the caller points it. Only the innermost stride is kept as a
  // number, since that stride becomes part of the instructions.
  Expr steps(const Expr& offset) {
    Expr moved = stage_.reduced.size() == 1 ? argument(0) * strip_.depth[0].index : 0;
    for (int i = 0; i < count_of(stage_.reduced); ++i) {
      const Expr step = stride(offset, stage_.reduced[i].index);
      const bool is_kept = step.constant() && i + 1 == count_of(stage_.reduced);
      moved = moved + ((is_kept ? step : argument(step)) * depth_of(i).index);
    }
    const Symbol column = stage_.axes.back().index;
    if (!offset.depends_on(column)) return moved;
    const Expr by_panels = sym::substitute(offset, {{column, Expr(column) * stage_.panel}});
    return moved + (argument(stride(by_panels, column)) * strip_.panels.index);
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
  Strip strip_;
  int index_count_ = 0;
  std::vector<int> loads_;
  std::vector<Expr> sizes_;
};

}  // namespace

StripCall outline_strip(const Stage& stage, const RegisterBlocking& blocking,
                        std::span<const Expr> lengths) {
  return Outliner(stage, blocking, lengths).run();
}

std::string to_string(const Strip& strip) {
  return fmt::format("strip of {} sizes, {} rows, panels of {}, runs of {}, over {} {}\n{}",
                     strip.size_count, strip.rows, strip.panel, strip.run_length,
                     loop::axes_text({strip.panels}), loop::axes_text(strip.depth),
                     loop::body_text(strip.product, "  "));
}

}  // namespace frit::cpu
