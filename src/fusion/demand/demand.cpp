#include "fusion/demand/demand.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/ranges.h"
#include "base/text.h"
#include "fusion/demand/packing.h"
#include "fusion/scheduler.h"
#include "loop/contraction.h"

namespace frit::fusion {
namespace {

// The attentions whose keys a mask may hide, as the stage graph is now.
struct MaskedAttentions {
  MaskedAttentions(const StageGraph& stage_graph, const std::set<ValueId>& left_out)
      : masks(stage_graph), all(find_attentions(stage_graph)) {
    std::erase_if(all, [&](const Attention& attention) {
      return left_out.contains(attention.results()[0]) || !masks.bias_body(attention);
    });
  }

  // A mask that no input changes, such as a causal one, does not make padding.
  bool follows_inputs(const Attention& attention) const {
    return std::ranges::any_of(*masks.bias_body(attention), [&](const Instruction& load) {
      return load.op == Op::kLoad && masks.sources()[load.ref] == Source::kInput;
    });
  }

  Masks masks;
  std::vector<Attention> all;
};

class WorkSkipper {
 public:
  WorkSkipper(StageGraph& stage_graph, graph::Graph& graph, const Settings& settings,
              const std::set<ValueId>& unfused)
      : stage_graph_(stage_graph),
        graph_(graph),
        skips_(settings.skips),
        takes_limits_(settings.scheduler.takes_limits()),
        unfused_(unfused),
        tables_(stage_graph, graph) {}

  Savings run() {
    if (skips_.rows) drop_repeats(stage_graph_, graph_);
    const bool packs = skips_.padding && takes_limits_;
    if (packs || skips_.padded_outputs) unmerge_token_axes();
    if (skips_.padded_outputs) {
      for_each_kind_of_token({}, &WorkSkipper::zero_outputs);
      list_outputs();
    }
    if (skips_.rows) {
      for (const int position : narrow_to_demand(stage_graph_, graph_)) {
        note(stage_graph_.definitions[position].main_node, "the rows that no output needs");
      }
    }
    if (packs) copy_few_queries();
    if (packs) for_each_kind_of_token(unfused_, &WorkSkipper::pack);
    // A contraction that reads a few rows of a packed value has got a copy of all the rows.
    if (packs && skips_.rows) narrow_to_demand(stage_graph_, graph_);
    if (skips_.keys && takes_limits_) skip_hidden_keys();
    list_attentions();
    return std::move(savings_);
  }

 private:
  void note(int node, std::string_view what) {
    const std::string& origin = graph_.nodes[node].origin;
    if (noted_.emplace(origin, what).second)
      savings_.skipped.done.push_back({origin, std::string(what)});
  }

  void unmerge_token_axes() {
    const MaskedAttentions found(stage_graph_, {});
    std::vector<Expr> sizes;
    for (const Attention& attention : found.all) {
      if (!found.follows_inputs(attention)) continue;
      const loop::Body bias = *found.masks.bias_body(attention);
      for (const loop::Axis& axis : axes_used_by(bias, attention.scores().axes)) {
        append_unique(sizes, axis.extent);
      }
    }
    if (!sizes.empty()) unmerge_axes(stage_graph_, graph_, sizes);
  }

  // One product may give the queries with the keys. Where only a few of its rows are queries, a
  // copy of those rows lets the product be packed all the same.
  void copy_few_queries() {
    const MaskedAttentions found(stage_graph_, unfused_);
    for (const Attention& attention : found.all) {
      Stage& scores = stage_graph_.definitions[attention.members[0]].stage;
      const ValueId queries = scores.left().ref;
      const auto is_keys = [&](int id) { return scores.inner[id].ref == queries; };
      if (!found.follows_inputs(attention) || std::ranges::none_of(right_loads(scores), is_keys) ||
          contains(extents(attention.rows()), attention.key().extent)) {
        continue;
      }
      Tables::Axes axes = attention.rows();
      axes.insert(axes.end(), scores.reduced.begin(), scores.reduced.end());
      separate_operands(scores);
      tables_.work_for(attention.node(stage_graph_));
      scores.inner[0] =
          tables_.map(axes, [&](loop::Builder& body) { return body.add(scores.left()); }).element;
    }
    tables_.finish();
  }

  // A graph may have several kinds of token, such as a question's and a document's. `step` says
  // whether it changed the stage graph, after which the search starts again.
  using TokenStep = bool (WorkSkipper::*)(const MaskedAttentions&, const Tokens&);
  void for_each_kind_of_token(const std::set<ValueId>& left_out, TokenStep step) {
    std::set<ValueId> tried;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      const MaskedAttentions found(stage_graph_, left_out);
      if (found.all.empty()) return;
      const AxisKinds kinds(stage_graph_);
      for (const Attention& attention : found.all) {
        if (tried.contains(attention.results()[0]) || !found.follows_inputs(attention)) continue;
        const Tokens tokens(stage_graph_, kinds, attention, *found.masks.bias_body(attention));
        for (const Attention& each : found.all) {
          if (tokens.loops_of(each)) tried.insert(each.results()[0]);
        }
        tables_.work_for(attention.node(stage_graph_));
        has_changed = (this->*step)(found, tokens);
        if (has_changed) break;
      }
      tables_.finish();
    }
  }

  bool zero_outputs(const MaskedAttentions& found, const Tokens& tokens) {
    const std::vector<const graph::Port*> outputs =
        zero_padded_outputs(graph_, found.all, tokens, found.masks, tables_);
    zeroed_.insert(outputs.begin(), outputs.end());
    return !outputs.empty();
  }

  void list_outputs() {
    savings_.skipped.has_attention = !find_attentions(stage_graph_).empty();
    for (const graph::Port& output : graph_.outputs) {
      std::string place = fmt::format("output '{}'", printable(output.declared.name));
      if (zeroed_.contains(&output)) {
        savings_.skipped.done.push_back({std::move(place), "padded rows, which are zeros"});
      } else {
        savings_.skipped.refused.push_back(
            {std::move(place),
             "padded rows, because no axis of the output is known to hold the queries and keys of "
             "an attention with a mask"});
      }
    }
  }

  bool pack(const MaskedAttentions& found, const Tokens& tokens) {
    const PaddingPlan plan =
        plan_padding(stage_graph_, tokens, found.masks, found.all, skips_.padded_outputs);
    for (const auto& [node, reason] : plan.refusals) {
      savings_.skipped.refused.push_back({node, "padding, because " + reason});
    }
    // Attention alone gains more from skipping keys than from copies of its operands.
    const bool pays = !plan.attentions.empty() && std::ranges::any_of(plan.stages, [&](auto& each) {
      return stage_graph_.definitions[each.first].stage.is_contraction();
    });
    for (const PaddingPlan::PackedAttention& each : std::views::reverse(plan.attentions)) {
      const int node = each.attention->node(stage_graph_);
      if (pays) {
        note(
            node,
            "padding, in each attention here and the layers around it, which run on packed tokens");
      } else {
        savings_.skipped.refused.push_back(
            {graph_.nodes[node].origin,
             "padding, because no product beside attention could be packed"});
      }
    }
    if (!pays) return false;
    pack_tokens(stage_graph_, graph_, plan, tokens, found.masks, tables_);
    return true;
  }

  void skip_hidden_keys() {
    const MaskedAttentions found(stage_graph_, unfused_);
    for (const Attention& attention : found.all) {
      // Packing has left out the keys that a whole sequence does not see.
      const Limits& packing = stage_graph_.definitions[attention.members[0]].limits;
      const auto is_sequence = [&](const loop::Axis& axis) { return packing.pins(axis.index); };
      const auto rows = axes_used_by(*found.masks.bias_body(attention), attention.rows());
      if (!packing.empty() && std::ranges::all_of(rows, is_sequence)) continue;

      tables_.work_for(attention.node(stage_graph_));
      sym::Facts& facts = stage_graph_.facts;
      const Lookup first{facts.new_index(sym::kMaxSize),
                         found.masks.first_key(attention, tables_).element, Op::kMin};
      const Lookup end{facts.new_index(sym::kMaxSize),
                       found.masks.end_of_keys(attention, tables_).element, Op::kMax};
      const Limits limits{.lookups = {first, end},
                          .ranges = {{attention.key().index, first.symbol, end.symbol, true}}};
      for (int i = 0; i < count_of(attention.members); ++i) {
        Definition& member = stage_graph_.definitions[attention.members[i]];
        member.stage = attention.stages[i];
        member.limits.add(limits, {});
      }
      note(attention.node(stage_graph_), "the keys that a mask hides");
    }
    tables_.finish();
  }

  void list_attentions() {
    const std::vector<Attention> attentions = find_attentions(stage_graph_);
    if (attentions.empty()) return;
    const Masks masks(stage_graph_);
    for (const Attention& attention : attentions) {
      if (!stage_graph_.definitions[attention.members[0]].limits.empty()) {
        savings_.limited_attentions.push_back(attention.results());
        continue;
      }
      std::string_view reason;
      if (!masks.bias_body(attention)) {
        reason = "no mask is known to add -1e9 or less";
      } else if (!takes_limits_) {
        reason = "this target computes them all";
      } else if (unfused_.contains(attention.results()[0])) {
        reason = "the attention is not one kernel";
      }
      if (reason.empty()) continue;
      savings_.skipped.refused.push_back({graph_.nodes[attention.node(stage_graph_)].origin,
                                          fmt::format("keys and padding, because {}", reason)});
    }
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  const Skips& skips_;
  bool takes_limits_;
  const std::set<ValueId>& unfused_;
  Tables tables_;
  Savings savings_;
  std::set<const graph::Port*> zeroed_;
  std::set<std::pair<std::string_view, std::string_view>> noted_;
};

}  // namespace

Savings skip_needless_work(StageGraph& stage_graph, graph::Graph& graph, const Settings& settings,
                           const std::set<ValueId>& unfused) {
  return WorkSkipper(stage_graph, graph, settings, unfused).run();
}

}  // namespace frit::fusion
