// The walk goes from the outputs backwards. A value is packed unless something needs it *whole*,
// and a stage that is not packed mostly needs its own operands whole.
#include "fusion/demand/padding_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/ranges.h"
#include "base/text.h"
#include "loop/contraction.h"

namespace frit::fusion {
namespace {

class PaddingPlanner {
 public:
  PaddingPlanner(const StageGraph& stage_graph, const Tokens& tokens, const Masks& masks,
                 bool skips_padding)
      : stage_graph_(stage_graph),
        graph_(stage_graph.graph),
        tokens_(tokens),
        masks_(masks),
        skips_padding_(skips_padding),
        operands_(stage_graph.operands()),
        causes_(graph_.values.size()),
        is_pinned_(graph_.values.size()),
        scales_bytes_(graph_.values.size()) {}

  PaddingPlan run(const std::vector<Attention>& attentions) {
    note_exposed_values();
    std::map<int, const Attention*> endings;
    for (const Attention& attention : attentions) endings[attention.members.back()] = &attention;
    for (int i = count_of(stage_graph_.definitions) - 1; i >= 0; --i) {
      if (endings.contains(i)) judge_attention(*endings[i]);
      if (!attention_members_.contains(i)) judge_stage(i);
    }
    for (auto& [id, exit] : exits_) {
      if (plan_.values.contains(id)) plan_.exits.push_back(std::move(exit));
    }
    return std::move(plan_);
  }

 private:
  const std::string& origin(const Definition& definition) const {
    return graph_.nodes[definition.main_node].origin;
  }

  void need_whole(ValueId id, const std::string& cause) {
    if (causes_[id].empty()) causes_[id] = cause;
  }

  void note_exposed_values() {
    for (const graph::Port& output : graph_.outputs) {
      need_whole(output.value,
                 fmt::format("output '{}' shows the padded rows{}", printable(output.declared.name),
                             skips_padding_ ? "" : ", unless skip_padding is set"));
    }
    for (const ValueId id : exposed_values(stage_graph_)) {
      need_whole(id, "a scan, a scatter or a host step reads the padded rows");
    }
  }

  // The tables of live tokens are made from what the body loads, and so nothing that leads to those
  // values can wait for the tables.
  void pin_loads(const loop::Body& body) {
    std::vector<ValueId> pending;
    for (const Instruction& load : body) {
      if (load.op == Op::kLoad) pending.push_back(load.ref);
    }
    while (!pending.empty()) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (is_pinned_[id]) continue;
      is_pinned_[id] = true;
      need_whole(id, "a later mask or position is computed from the padded rows");
      pending.insert(pending.end(), operands_[id].begin(), operands_[id].end());
    }
  }

  bool is_at(const Instruction& load, const std::vector<Token>& own) const {
    const std::optional<TokenAxes> axes = tokens_.axes_of(load.ref);
    return axes && contains(own, token_at(load, *axes));
  }

  // A contraction cannot look up where a token is, so only a packed value can be its operand.
  bool has_packable_operands(const Stage& stage, const std::vector<Token>& own,
                             const std::vector<Symbol>& moved,
                             const std::vector<ValueId>& internal) const {
    return !stage.is_contraction() ||
           std::ranges::all_of(stage.inner, [&](const Instruction& each) {
             const auto is_moved = [&](Symbol symbol) { return each.depends_on(symbol); };
             if (std::ranges::none_of(moved, is_moved)) return true;
             if (each.op != Op::kLoad) return false;
             if (contains(internal, each.ref)) return true;
             const auto moves = [&](const Expr& index) {
               return std::ranges::any_of(moved,
                                          [&](Symbol symbol) { return index.depends_on(symbol); });
             };
             return is_at(each, own) &&
                    std::ranges::count_if(each.index, moves) ==
                        std::ranges::count_if(std::array{own[0].batch, own[0].position}, moves);
           });
  }

  void need_other_rows(const Stage& stage, const std::vector<Token>& own, const std::string& node) {
    for_each_instruction(stage, [&](const Instruction& load) {
      if (load.op != Op::kLoad || is_at(load, own)) return;
      need_whole(load.ref, fmt::format("node {} reads other positions than its own", node));
    });
  }

  // The token that the access is at, if `loops` run over all the tokens there.
  std::optional<Token> looped_token(const Instruction& access,
                                    const std::vector<loop::Axis>& loops) const {
    const std::optional<TokenAxes> axes = tokens_.axes_of(access.ref);
    if (!axes) return std::nullopt;
    const Token token = token_at(access, *axes);
    const auto is_loop = [&](const Expr& index, const Expr& extent) {
      return std::ranges::any_of(loops, [&](const loop::Axis& loop) {
        return index == loop.index && loop.extent == extent;
      });
    };
    const bool is_looped = is_loop(token.position, tokens_.length()) &&
                           (!axes->batch || is_loop(token.batch, tokens_.batch_size()));
    return is_looped && token.batch != token.position ? std::optional(token) : std::nullopt;
  }

  void judge_attention(const Attention& attention) {
    const std::optional<Tokens::Loops> loops = tokens_.loops_of(attention);
    if (!loops) return;
    const Definition& last = stage_graph_.definitions[attention.members.back()];
    const std::string& node = graph_.nodes[attention.node(stage_graph_)].origin;
    std::vector<Token> own{{loops->batch, loops->key}};
    std::vector<Symbol> moved{loops->key};
    if (loops->query) {
      own.push_back({loops->batch, *loops->query});
      moved.push_back(*loops->query);
    }
    const auto is_packable = [&](const Stage& stage) {
      return has_packable_operands(stage, own, moved, attention.results());
    };
    const Stage& weighing = attention.stages.back();
    std::string cause = loops->query || is_pinned_[last.result()] ? causes_[last.result()] : "";
    if (cause.empty() &&
        (!last.limits.empty() || !std::ranges::all_of(attention.stages, is_packable) ||
         (loops->query && looped_token(weighing.store(), weighing.axes) != own[1]))) {
      cause = "an operand or the result does not have a row for each token";
    }
    if (!cause.empty()) {
      need_whole(last.result(), cause);
      plan_.refusals.push_back({node, cause});
      return;
    }
    plan_.attentions.push_back({&attention, *loops});
    if (loops->query) plan_.values[last.result()] = *tokens_.axes_of(last.result());
    attention_members_.insert(attention.members.begin(), attention.members.end());
    pin_loads(*masks_.bias_body(attention));
    for (const Stage& stage : attention.stages) need_other_rows(stage, own, node);
  }

  // The token of a stage that computes each token's row of a value that may be packed.
  std::optional<Token> own_token(const Definition& definition) const {
    const Stage& stage = definition.stage;
    if (!causes_[definition.result()].empty()) return std::nullopt;
    std::optional<Token> token = looped_token(stage.store(), stage.axes);
    if (!token || !stage.is_contraction()) return token;
    std::vector<Symbol> moved = (token->batch + token->position).symbols();
    const auto is_of_right = [&](Symbol symbol) {
      return symbol == stage.axes.back().index || right_depends_on(stage, symbol);
    };
    const bool is_packable = std::ranges::none_of(moved, is_of_right) &&
                             has_packable_operands(stage, {*token}, moved, {});
    return is_packable ? token : std::nullopt;
  }

  // The token of a stage that finds the least or the greatest of all tokens, for a scale of bytes.
  std::optional<Token> ranged_token(const Definition& definition) const {
    const Stage& stage = definition.stage;
    const auto is_extreme = [](const loop::Accumulator& accumulator) {
      return accumulator.combine == Op::kMin || accumulator.combine == Op::kMax;
    };
    if (!skips_padding_ || !scales_bytes_[definition.result()] || is_pinned_[definition.result()] ||
        stage.kind != Stage::Kind::kReduce ||
        !std::ranges::all_of(stage.accumulators, is_extreme)) {
      return std::nullopt;
    }
    return stage.inner[0].op == Op::kLoad ? looped_token(stage.inner[0], stage.reduced)
                                          : std::nullopt;
  }

  void judge_stage(int position) {
    const Definition& definition = stage_graph_.definitions[position];
    const ValueId result = definition.result();
    if (contains(std::array{DType::kInt8, DType::kUInt8}, graph_[result].type.dtype) ||
        scales_bytes_[result]) {
      for (const Instruction* load : definition.loads()) {
        if (stage_graph_.element_count(load->ref) == 1) scales_bytes_[load->ref] = true;
      }
    }
    std::optional<Token> token;
    if (definition.limits.empty()) {
      token = own_token(definition);
      if (token) plan_.values[result] = *tokens_.axes_of(result);
      if (!token) token = ranged_token(definition);
    }
    if (!token) return note_exits(position);
    plan_.stages[position] = *token;
    need_other_rows(definition.stage, {*token}, origin(definition));
  }

  std::string cause_of_reads(const Definition& reader) const {
    const ValueId result = reader.result();
    const bool has_tokens = contains(graph_[result].type.shape, tokens_.length());
    if (has_tokens && !causes_[result].empty()) return causes_[result];
    return fmt::format("node {} reads the padded rows{}", origin(reader),
                       scales_bytes_[result] && !skips_padding_
                           ? " for a range to quantise, unless skip_padding is set"
                           : "");
  }

  void note_exits(int position) {
    const Definition& reader = stage_graph_.definitions[position];
    const Stage& stage = reader.stage;
    for (const loop::Body* body : {&stage.inner, &stage.body}) {
      for (int id = 0; id < count_of(*body); ++id) {
        const Instruction& load = (*body)[id];
        if (load.op != Op::kLoad || !causes_[load.ref].empty()) continue;
        const std::optional<TokenAxes> axes = tokens_.axes_of(load.ref);
        std::optional<RowReads> reads;
        if (axes && reader.limits.empty() && masks_.sources()[load.ref] == Source::kActivation) {
          reads = find_row_reads(stage, *body, id, *axes, tokens_.length(), masks_.sources(),
                                 stage_graph_.facts);
        }
        if (reads) {
          pin_loads(reads->marking);
          exits_.emplace_back(load.ref,
                              PaddingPlan::Exit{position, body == &stage.inner, std::move(*reads)});
        } else if (axes || contains(graph_[load.ref].type.shape, tokens_.length())) {
          need_whole(load.ref, cause_of_reads(reader));
        }
      }
    }
  }

  const StageGraph& stage_graph_;
  const graph::Graph& graph_;
  const Tokens& tokens_;
  const Masks& masks_;
  bool skips_padding_;
  std::vector<std::vector<ValueId>> operands_;
  /// For each value, why it is needed whole, or nothing.
  std::vector<std::string> causes_;
  std::vector<bool> is_pinned_;
  /// For each value, whether it is one number on the way to a stage that makes bytes.
  std::vector<bool> scales_bytes_;
  std::set<int> attention_members_;
  std::vector<std::pair<ValueId, PaddingPlan::Exit>> exits_;
  PaddingPlan plan_;
};

}  // namespace

PaddingPlan plan_padding(const StageGraph& stage_graph, const Tokens& tokens, const Masks& masks,
                         const std::vector<Attention>& attentions, bool skips_padding) {
  return PaddingPlanner(stage_graph, tokens, masks, skips_padding).run(attentions);
}

}  // namespace frit::fusion
