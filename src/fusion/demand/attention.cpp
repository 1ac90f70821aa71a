#include "fusion/demand/attention.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ranges.h"
#include "fusion/axes.h"

namespace frit::fusion {
namespace {

// What a member's result holds at a key whose score is far below the highest.
enum class Holds : uint8_t {
  kScores,
  kZero,
  kHighest,   // has no axis of keys, and is at least the highest score
  kRowValue,  // has no axis of keys
};

class AttentionFinder {
 public:
  AttentionFinder(const StageGraph& stage_graph, const std::vector<std::vector<int>>& readers)
      : stage_graph_(stage_graph), readers_(readers) {}

  std::optional<Attention> from(int position) {
    const Stage& scores = stage_graph_.definitions[position].stage;
    if (!multiplies_floats(scores) || stage_graph_.has_weights(scores)) return std::nullopt;
    key_ = scores.axes.back();
    axes_ = scores.axes;
    std::optional<Holds> holds = Holds::kScores;
    for (Stage stage = scores; holds;) {
      if (!add(position, stage, *holds) || pending_.empty()) break;
      position = pending_.extract(pending_.begin()).value();
      stage = stage_graph_.definitions[position].stage;
      if (!take_indices(stage)) break;
      if (stage.is_contraction()) return finish(position, std::move(stage));
      holds = classify(stage);
    }
    return std::nullopt;
  }

 private:
  struct Result {
    Holds holds;
    std::vector<Expr> index;
  };

  static bool multiplies_floats(const Stage& stage) {
    return stage.is_contraction() && stage.block_sum() == loop::kNone &&
           is_float(stage.inner[stage.product()].dtype);
  }

  // A member stores one element at each point, and each of its readers has to be a member too.
  bool add(int position, const Stage& stage, Holds holds) {
    const Instruction& store = stage.store();
    const bool is_plain = std::ssize(store.index) - std::ranges::count(store.index, Expr(0)) ==
                              std::ssize(stage.axes) &&
                          std::ranges::all_of(stage.axes, [&](const loop::Axis& axis) {
                            return contains(store.index, Expr(axis.index));
                          });
    if (!is_plain || store.operands[1] != loop::kNone) return false;
    if (contains(readers_[store.ref], loop::kNone)) return false;
    pending_.insert(readers_[store.ref].begin(), readers_[store.ref].end());
    results_[store.ref] = {holds, store.index};
    found_.members.push_back(position);
    found_.stages.push_back(stage);
    return true;
  }

  std::optional<Attention> finish(int position, Stage stage) {
    if (!pending_.empty() || !multiplies_floats(stage) || !reduces_keys(stage) ||
        stage.axes.size() != axes_.size() || !loads(stage.left(), Holds::kZero)) {
      return std::nullopt;
    }
    const auto is_own = [&](const Instruction& load) {
      return load.op == Op::kLoad && results_.contains(load.ref);
    };
    if (std::ranges::count_if(stage.inner, is_own) != 1) return std::nullopt;
    found_.members.push_back(position);
    found_.stages.push_back(std::move(stage));
    return std::move(found_);
  }

  // Renames the stage's loops, if it loads each member's result where that member stores it, and
  // has a loop for each axis of the scores.
  bool take_indices(Stage& stage) const {
    std::map<Symbol, Symbol> loops;  // the stage's index for each index of the scores
    bool fits = !stage.is_update();
    for_each_instruction(stage, [&](const Instruction& load) {
      if (load.op != Op::kLoad || !results_.contains(load.ref)) return;
      const std::vector<Expr>& stored = results_.at(load.ref).index;
      fits = fits && load.operands[0] == loop::kNone && load.index.size() == stored.size();
      for (size_t i = 0; fits && i < stored.size(); ++i) {
        const std::optional<Symbol> own = load.index[i].symbol();
        fits = stored[i] == 0
                   ? load.index[i] == 0
                   : own && loops.emplace(*stored[i].symbol(), *own).first->second == own;
      }
    });
    sym::Substitution renamed;
    for (const loop::Axis& axis : axes_) {
      if (!fits || !loops.contains(axis.index)) return false;
      const auto is_this = [&](const loop::Axis& each) {
        return each.index == loops[axis.index] && each.extent == axis.extent;
      };
      fits = renamed.emplace(loops[axis.index], axis.index).second &&
             (std::ranges::any_of(stage.axes, is_this) ||
              (axis.index == key_.index && std::ranges::any_of(stage.reduced, is_this)));
    }
    if (fits) rename(stage, renamed);
    return fits;
  }

  bool loads(const Instruction& load, Holds holds) const {
    return load.op == Op::kLoad && results_.contains(load.ref) &&
           results_.at(load.ref).holds == holds;
  }

  bool reduces_keys(const Stage& stage) const {
    return stage.reduced.size() == 1 && stage.reduced[0].index == key_.index &&
           stage.accumulators.size() == 1;
  }

  std::optional<Holds> classify(const Stage& stage) const {
    if (stage.axes.size() + stage.reduced.size() != axes_.size()) return std::nullopt;
    const int stored = stage.store().operands[0];
    if (stage.kind == Stage::Kind::kMap) {
      return find_zeros(stage.body)[stored] ? std::optional(Holds::kZero) : std::nullopt;
    }
    if (!reduces_keys(stage)) return std::nullopt;
    const auto [combine, term] = stage.accumulators[0];
    if (combine == Op::kAdd && find_zeros(stage.inner)[term]) return Holds::kRowValue;
    if (combine != Op::kMax || !loads(stage.inner[term], Holds::kScores)) return std::nullopt;
    return is_at_least_total(stage.body, stored) ? Holds::kHighest : Holds::kRowValue;
  }

  static bool is_at_least_total(const loop::Body& body, int id) {
    const std::array<int, 3>& operands = body[id].operands;
    return body[id].op == Op::kAccumulator ||
           (body[id].op == Op::kMax &&
            (is_at_least_total(body, operands[0]) || is_at_least_total(body, operands[1])));
  }

  // Which instructions give 0 at a hidden key. A factor that is not finite spoils the row's other
  // keys as well, or is a NaN at a hidden position, which need not spread.
  std::vector<bool> find_zeros(const loop::Body& body) const {
    std::vector<bool> zeros;
    for (const Instruction& instruction : body) {
      const auto is_zero = [&](int i) -> bool { return zeros[instruction.operands[i]]; };
      switch (instruction.op) {
        case Op::kLiteral: zeros.push_back(instruction.literal.real() == 0); break;
        case Op::kLoad: zeros.push_back(loads(instruction, Holds::kZero)); break;
        case Op::kExp: zeros.push_back(is_below_highest(body, instruction.operands[0])); break;
        case Op::kMul: zeros.push_back(is_zero(0) || is_zero(1)); break;
        case Op::kDiv: zeros.push_back(is_zero(0) && !is_zero(1)); break;
        case Op::kMin:
        case Op::kMax: zeros.push_back(is_zero(0) && leaves_zero(instruction, body)); break;
        case Op::kCast: zeros.push_back(is_zero(0)); break;
        case Op::kSelect: zeros.push_back(is_zero(1) && is_zero(2)); break;
        default: zeros.push_back(false);
      }
    }
    return zeros;
  }

  // Whether a minimum or a maximum has a bound that 0 is within, as a Clip of weights has.
  static bool leaves_zero(const Instruction& clamp, const loop::Body& body) {
    const Instruction& bound = body[clamp.operands[1]];
    return bound.op == Op::kLiteral &&
           (clamp.op == Op::kMin ? bound.literal.real() >= 0 : bound.literal.real() <= 0);
  }

  bool is_below_highest(const loop::Body& body, int id) const {
    return body[id].op == Op::kSub && loads(body[body[id].operands[0]], Holds::kScores) &&
           loads(body[body[id].operands[1]], Holds::kHighest);
  }

  const StageGraph& stage_graph_;
  const std::vector<std::vector<int>>& readers_;
  loop::Axis key_;
  std::vector<loop::Axis> axes_;
  std::map<ValueId, Result> results_;
  std::set<int> pending_;
  Attention found_;
};

}  // namespace

std::vector<ValueId> Attention::results() const {
  return map_to_vector(stages, [](const Stage& stage) { return stage.store().ref; });
}

std::vector<Attention> find_attentions(const StageGraph& stage_graph) {
  // For each value, the definitions that load it. A value that has to be in memory has kNone too.
  std::vector<std::vector<int>> readers(stage_graph.graph.values.size());
  for (const ValueId id : stage_graph.stored_values()) readers[id].push_back(loop::kNone);
  for (int i = 0; i < count_of(stage_graph.definitions); ++i) {
    for (const Instruction* load : stage_graph.definitions[i].loads()) {
      readers[load->ref].push_back(i);
    }
  }
  std::vector<Attention> attentions;
  std::set<int> taken;  // the last member of one attention could be the scores of another
  for (int i = 0; i < count_of(stage_graph.definitions); ++i) {
    std::optional<Attention> found =
        taken.contains(i) ? std::nullopt : AttentionFinder(stage_graph, readers).from(i);
    if (!found || !taken.insert(found->members.back()).second) continue;
    attentions.push_back(std::move(*found));
  }
  return attentions;
}

}  // namespace frit::fusion
