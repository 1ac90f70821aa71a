#include "cuda/schedule/attention.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::cuda {
namespace {

using fusion::Instruction;
using fusion::Op;
using fusion::Stage;
using sym::Expr;

// A warp's results for heads of this size fill 64 registers of each thread.
constexpr int64_t kMaxHeadSize = 128;

// How a value of the map that normalises the weights depends on its weight.
enum class Dependence : uint8_t { kNone, kProportional, kIsNumber, kIsNan, kOther };

class AttentionMatcher {
 public:
  AttentionMatcher(const fusion::StageGraph& stage_graph, const fusion::Group& group)
      : stage_graph_(stage_graph),
        stages_(stages_on_shared_axes(stage_graph, group)),
        shared_(count_of(group.shared)) {}

  std::string_view why_not() const {
    const Stage& scores = stages_[kScores];
    if (stage_graph_.has_weights(scores))
      return "a contraction with weights keeps its columns to split among blocks";
    for (int i = 0; i < count_of(stages_); ++i) {
      if (!fits(i))
        return "on a GPU, only the stages of attention share a kernel with a contraction";
    }
    if (!is_head_size(sym::product(extents(scores.reduced))) ||
        (stages_.back().is_contraction() && !is_head_size(stages_.back().axes.back().extent))) {
      return "attention in one kernel needs heads of a known size, up to 128";
    }
    return {};
  }

 private:
  static bool is_head_size(const Expr& size) {
    return size.constant() > 0 && size.constant() <= kMaxHeadSize;
  }

  int result(int stage) const { return stages_[stage].store().ref; }
  const Expr& key_count() const { return stages_[kScores].axes.back().extent; }

  // The stage's one axis that is not shared, if that axis counts the keys.
  std::optional<Expr> key_of(const Stage& stage) const {
    if (stage.kind == Stage::Kind::kMap || &stage == stages_.data()) {
      if (count_of(stage.axes) != shared_ + 1) return std::nullopt;
      const auto is_own = [&](const loop::Axis& axis) {
        return &axis == &stages_[kScores].axes.back() ||
               std::ranges::count(stages_[kScores].axes, axis.index, &loop::Axis::index) == 0;
      };
      const auto own = std::ranges::find_if(stage.axes, is_own);
      return own->extent == key_count() ? std::optional<Expr>(own->index) : std::nullopt;
    }
    const bool fits = stage.reduced.size() == 1 && stage.reduced[0].extent == key_count() &&
                      count_of(stage.axes) == shared_ + (stage.is_contraction() ? 1 : 0);
    return fits ? std::optional<Expr>(stage.reduced[0].index) : std::nullopt;
  }

  // Whether the access has one plain index for each shared axis and for the key. A group's accesses
  // agree on where the shared axes are, and so then on where the key is.
  bool is_at_key(const Instruction& access, const Expr& key) const {
    return contains(access.index, key) &&
           std::ssize(access.index) - std::ranges::count(access.index, Expr(0)) == shared_ + 1;
  }

  bool loads(const Instruction& load, int stage, const Expr& key) const {
    return load.op == Op::kLoad && load.ref == result(stage) && load.operands[0] == loop::kNone &&
           is_at_key(load, key);
  }

  // Whether the instruction reads a value of the group that has an element for each key.
  bool reads_keys(const Instruction& load) const {
    return load.op == Op::kLoad && std::ranges::any_of(stages_, [&](const Stage& stage) {
             return stage.kind != Stage::Kind::kReduce && stage.store().ref == load.ref;
           });
  }

  bool fits(int position) const {
    const Stage& stage = stages_[position];
    const std::optional<Expr> key = key_of(stage);
    if (!key || compute_type(stage.store().dtype) != DType::kFloat32) {
      return key && position > kTotal && weighs_values(position, *key);
    }
    if (stage.store().operands[1] != loop::kNone) return false;
    switch (position) {
      case kScores: return multiplies_floats(stage) && is_at_key(stage.store(), *key);
      case kHighest: return reduces(stage, Op::kMax, kScores, *key);
      case kWeights: return makes_weights(stage, *key);
      case kTotal: return reduces(stage, Op::kAdd, kWeights, *key);
      default:
        return weighs_values(position, *key) ||
               (position == kNormalised && normalises(stage, *key));
    }
  }

  static bool multiplies_floats(const Stage& stage) {
    return stage.is_contraction() && stage.inner[stage.product()].type() == DType::kFloat32 &&
           stage.block_sum() == loop::kNone;
  }

  bool has_plain_epilogue(const Stage& stage) const {
    return std::ranges::none_of(stage.body,
                                [&](const Instruction& load) { return reads_keys(load); });
  }

  bool reduces(const Stage& stage, Op combine, int source, const Expr& key) const {
    return stage.kind == Stage::Kind::kReduce && stage.accumulators.size() == 1 &&
           stage.accumulators[0].combine == combine && stage.inner.size() == 1 &&
           loads(stage.inner[0], source, key) && has_plain_epilogue(stage);
  }

  bool makes_weights(const Stage& stage, const Expr& key) const {
    const loop::Body& body = stage.body;
    if (stage.kind != Stage::Kind::kMap || body.size() != 5 || body[2].op != Op::kSub ||
        body[3].op != Op::kExp)
      return false;
    const Instruction& highest = body[body[2].operands[1]];
    return loads(body[body[2].operands[0]], kScores, key) && highest.op == Op::kLoad &&
           highest.ref == result(kHighest) && is_at_key(stage.store(), key);
  }

  bool weighs_values(int position, const Expr& key) const {
    const Stage& stage = stages_[position];
    const int source = position == kNormalised ? kWeights : kNormalised;
    return position <= kNormalised + 1 && multiplies_floats(stage) &&
           !stages_[source].is_contraction() && loads(stage.left(), source, key) &&
           has_plain_epilogue(stage);
  }

  bool normalises(const Stage& stage, const Expr& key) const {
    if (stage.kind != Stage::Kind::kMap || !is_at_key(stage.store(), key)) return false;
    std::vector<Dependence> found;
    for (const Instruction& instruction : std::span(stage.body).first(stage.body.size() - 1)) {
      found.push_back(dependence(stage.body, instruction, found, key));
    }
    return !contains(found, Dependence::kOther) &&
           found[stage.store().operands[0]] == Dependence::kProportional;
  }

  // If one weight of a row is NaN, all of them are. So a test for NaN is the same for the whole
  // row.
  Dependence dependence(const loop::Body& body, const Instruction& instruction,
                        const std::vector<Dependence>& found, const Expr& key) const {
    using enum Dependence;
    if (loads(instruction, kWeights, key)) return kProportional;
    if (reads_keys(instruction) || instruction.depends_on(*key.symbol())) return kOther;
    const std::array<int, 3>& operands = instruction.operands;
    const auto are = [&](Dependence a, Dependence b = kNone, Dependence c = kNone) {
      const auto of = [&](int i) {
        return operands[i] == loop::kNone ? kNone : found[operands[i]];
      };
      return of(0) == a && of(1) == b && of(2) == c;
    };
    const auto is_zero = [&](int i) {
      return body[operands[i]].op == Op::kLiteral && body[operands[i]].literal.real() == 0;
    };
    if (are(kNone)) return kNone;
    switch (instruction.op) {
      case Op::kMul:
        return are(kProportional, kNone) || are(kNone, kProportional) ? kProportional : kOther;
      case Op::kDiv: return are(kProportional, kNone) ? kProportional : kOther;
      case Op::kCast:
        return are(kProportional) && is_float(instruction.dtype) ? kProportional : kOther;
      case Op::kEqual:
        return operands[0] == operands[1] && are(kProportional, kProportional) ? kIsNumber : kOther;
      case Op::kNot: return are(kIsNumber) ? kIsNan : kOther;
      case Op::kSelect:
        return (are(kIsNan, kNone, kProportional) && is_zero(1)) ||
                       (are(kIsNumber, kProportional, kNone) && is_zero(2))
                   ? kProportional
                   : kOther;
      default: return kOther;
    }
  }

  const fusion::StageGraph& stage_graph_;
  std::vector<Stage> stages_;
  int shared_;
};

}  // namespace

std::string_view why_not_attention(const fusion::StageGraph& stage_graph,
                                   const fusion::Group& group) {
  return AttentionMatcher(stage_graph, group).why_not();
}

}  // namespace frit::cuda
