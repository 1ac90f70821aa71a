#include "fusion/demand/packing.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/demand/live_tokens.h"
#include "fusion/splice.h"

namespace frit::fusion {
namespace {

void move_to_row(Instruction& access, const TokenAxes& axes, const Expr& row) {
  if (axes.batch) access.index[*axes.batch] = 0;
  access.index[axes.position] = row;
}

bool mentions(const loop::Body& body, const Expr& index) {
  return index != 0 && std::ranges::any_of(body, [&](const Instruction& instruction) {
           return instruction.depends_on(*index.symbol());
         });
}

class TokenPacker {
 public:
  TokenPacker(StageGraph& stage_graph, graph::Graph& graph, const PaddingPlan& plan,
              const Tokens& tokens, const Masks& masks, Tables& tables)
      : stage_graph_(stage_graph),
        graph_(graph),
        facts_(stage_graph.facts),
        plan_(plan),
        tokens_(tokens),
        tables_(tables),
        live_(plan, tokens, masks, tables, facts_),
        row_count_{facts_.new_index(sym::kMaxSize), live_.start_of(tokens.batch_size())},
        packed_(plan.values) {}

  void run() {
    std::set<int> readers;
    for (const PaddingPlan::Exit& exit : plan_.exits) readers.insert(exit.reader);
    for (const int reader : readers) unpack_operands(reader);
    for (const auto& [position, token] : plan_.stages) {
      Definition& definition = stage_graph_.definitions[position];
      tables_.work_for(definition.main_node);
      pack_operands(definition.stage, {token}, {});
      definition.limits = pack_rows(definition.stage, token);
    }
    for (const PaddingPlan::PackedAttention& each : plan_.attentions) {
      pack_attention(*each.attention, each.loops);
    }
    for (const auto& [id, axes] : packed_) {
      if (axes.batch) graph_[id].type.shape[*axes.batch] = 1;
      graph_[id].type.shape[axes.position] = tokens_.count();
    }
  }

 private:
  // A value of the same type. An input's strides are not those of a copy.
  ValueId declare_like(ValueId id) {
    const graph::Value value = graph_[id];
    return tables_.declare(value.type, value.layout);
  }

  // Gives a contraction a packed copy of each operand that is whole.
  void pack_operands(Stage& stage, const std::vector<Token>& own,
                     const std::vector<ValueId>& internal) {
    for (Instruction& load : stage.inner) {
      if (!stage.is_contraction() || load.op != Op::kLoad) continue;
      const ValueId whole = load.ref;
      const std::optional<TokenAxes> axes = tokens_.axes_of(whole);
      if (!axes || packed_.contains(whole) || contains(internal, whole) ||
          !contains(own, token_at(load, *axes))) {
        continue;
      }
      const auto [copy, is_new] = packed_copies_.try_emplace(whole);
      if (is_new) {
        copy->second = declare_like(whole);
        packed_[copy->second] = *axes;
        Stage copying = map_over(copy->second, graph_[copy->second], facts_,
                                 [&](loop::Builder& body, const std::vector<Expr>& index) {
                                   return body.load(whole, graph_[whole].type.dtype, index);
                                 });
        Limits limits = pack_rows(copying, token_at(copying.store(), *axes));
        tables_.define(std::move(copying), std::move(limits));
      }
      load.ref = copy->second;
    }
  }

  // One loop over the rows takes the place of the token's loops. What is not packed is read at the
  // row's token.
  Limits pack_rows(Stage& stage, const Token& token) {
    const loop::Axis row{facts_.new_index(tokens_.count()), tokens_.count()};
    for (std::vector<loop::Axis>* loops : {&stage.axes, &stage.reduced}) {
      std::erase_if(*loops, [&](const loop::Axis& loop) { return token.batch == loop.index; });
      std::ranges::replace_if(
          *loops, [&](const loop::Axis& loop) { return token.position == loop.index; }, row);
    }
    for_each_instruction(stage, [&](Instruction& access) {
      if (!access.is_access() || !packed_.contains(access.ref)) return;
      move_to_row(access, packed_[access.ref], row.index);
    });
    rewrite(stage, facts_, [&](loop::Builder& builder, const loop::Body& body) {
      Splice how;
      if (!mentions(body, token.batch) && !mentions(body, token.position)) return how;
      const Token own = live_.token_of(row.index, builder);
      how.symbols[*token.position.symbol()] = own.position;
      if (token.batch != 0) how.symbols[*token.batch.symbol()] = own.batch;
      return how;
    });
    return {.lookups = {row_count_}, .ranges = {{.axis = row.index, .end = row_count_.symbol}}};
  }

  // The loops over the queries and the keys count the live tokens of one sequence.
  void pack_attention(const Attention& attention, const Tokens::Loops& loops) {
    tables_.work_for(attention.node(stage_graph_));
    const Symbol start = facts_.new_index(sym::kMaxSize);
    const Symbol end = facts_.new_index(sym::kMaxSize);
    Limits limits{
        .lookups = {{start, live_.start_of(loops.batch)}, {end, live_.start_of(loops.batch + 1)}}};
    sym::Substitution numbers;
    std::vector<Token> own;
    for (const std::optional<Symbol>& position : {std::optional(loops.key), loops.query}) {
      if (!position) continue;
      const Symbol number = facts_.new_index(tokens_.length());
      numbers[*position] = number;
      own.push_back({loops.batch, *position});
      limits.ranges.push_back({.axis = number, .end = Expr(end) - start});
    }
    std::vector<ValueId> internal = attention.results();
    internal.pop_back();
    for (int i = 0; i < count_of(attention.members); ++i) {
      Stage stage = attention.stages[i];
      pack_operands(stage, own, internal);
      for_each_instruction(stage, [&](Instruction& access) {
        if (!access.is_access()) return;
        if (packed_.contains(access.ref)) {
          const TokenAxes& axes = packed_[access.ref];
          move_to_row(access, axes, start + sym::substitute(access.index[axes.position], numbers));
        } else if (contains(internal, access.ref)) {
          for (Expr& index : access.index) index = sym::substitute(index, numbers);
        }
      });
      count_live_tokens(stage, loops, numbers);
      Definition& definition = stage_graph_.definitions[attention.members[i]];
      definition.stage = std::move(stage);
      definition.limits = limits;
    }
  }

  // Makes the stage's loops run over `numbers`, in place of positions. A load that would have to
  // gather along the keys, as that of a mask would, reads a table that is gathered once. But a bias
  // that all the sequences share would become a copy for each sequence, and so gets no table.
  void count_live_tokens(Stage& stage, const Tokens::Loops& loops,
                         const sym::Substitution& numbers) {
    std::vector<loop::Axis> all;
    for (std::vector<loop::Axis>* axes : {&stage.axes, &stage.reduced}) {
      for (loop::Axis& axis : *axes) {
        axis.index = *sym::substitute(axis.index, numbers).symbol();
        all.push_back(axis);
      }
    }
    const auto at_positions = [&](loop::Builder& builder, const loop::Body& body) {
      Splice how;
      for (const auto& [position, number] : numbers) {
        if (!mentions(body, position)) continue;
        how.symbols[position] = live_.position_of(loops.batch, number, builder);
      }
      return how;
    };
    const auto is_known = [&](Symbol symbol) {
      return symbol.kind == Symbol::Kind::kSize || numbers.contains(symbol) ||
             std::ranges::count(all, symbol, &loop::Axis::index) > 0;
    };
    for_each_instruction(stage, [&](Instruction& load) {
      const auto is_plain = [&](const Expr& i) {
        return std::ranges::all_of(i.symbols(), is_known);
      };
      if (load.op != Op::kLoad || !load.depends_on(loops.key) || load.operands[0] != loop::kNone ||
          !std::ranges::all_of(load.index, is_plain)) {
        return;
      }
      const bool is_shared = loops.batch != 0 && !load.depends_on(*loops.batch.symbol());
      if (is_shared && loops.query && load.depends_on(*loops.query)) return;
      load = tables_
                 .map(all,
                      [&](loop::Builder& body) {
                        return splice(body, {load}, at_positions(body, {load})).back();
                      })
                 .element;
    });
    rewrite(stage, facts_, at_positions);
  }

  // A padded token's row reads as zeros.
  loop::Value load_unpacked(Instruction load, std::optional<loop::Value> mask,
                            loop::Builder& builder) const {
    const TokenAxes& axes = packed_.at(load.ref);
    const auto [row, is_live] = live_.row_of(token_at(load, axes), mask, builder);
    move_to_row(load, axes, row);
    const loop::Value element = builder.load(load.ref, load.dtype, load.index, mask);
    return select(is_live, element, element.like(0));
  }

  ValueId unpacked_copy(ValueId id) {
    const auto [copy, is_new] = unpacked_copies_.try_emplace(id);
    if (!is_new) return copy->second;
    copy->second = declare_like(id);
    tables_.fill(copy->second, [&](loop::Builder& body, const std::vector<Expr>& index) {
      return load_unpacked({.dtype = graph_[id].type.dtype, .ref = id, .index = index}, {}, body);
    });
    return copy->second;
  }

  void unpack_operands(int position) {
    Definition& reader = stage_graph_.definitions[position];
    Stage& stage = reader.stage;
    tables_.work_for(reader.main_node);
    for (Instruction& load : stage.inner) {
      if (load.op != Op::kLoad || !packed_.contains(load.ref)) continue;
      if (stage.is_contraction() || stage_graph_.is_word(load)) load.ref = unpacked_copy(load.ref);
    }
    rewrite(stage, facts_, [&](loop::Builder& builder, const loop::Body& body) {
      const bool is_inner = &body == &stage.inner;
      if (is_inner && stage.is_contraction()) return Splice();
      std::map<int, int> masks;
      for (const PaddingPlan::Exit& exit : plan_.exits) {
        if (exit.reader != position || exit.is_inner != is_inner) continue;
        masks.insert(exit.reads.masked_products.begin(), exit.reads.masked_products.end());
      }
      return Splice{.replace_load =
                        [this, &builder](const Instruction& load, std::optional<loop::Value> mask) {
                          return packed_.contains(load.ref)
                                     ? std::optional(load_unpacked(load, mask, builder))
                                     : std::nullopt;
                        },
                    .revise =
                        [masks](std::span<const loop::Value> values) {
                          const auto found = masks.find(count_of(values) - 1);
                          if (found == masks.end()) return values.back();
                          const loop::Value zero = values.back().like(0);
                          return select(equal(values[found->second], zero), zero, values.back());
                        }};
    });
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  sym::Facts& facts_;
  const PaddingPlan& plan_;
  const Tokens& tokens_;
  Tables& tables_;
  LiveTokens live_;
  Lookup row_count_;
  std::map<ValueId, TokenAxes> packed_;
  std::map<ValueId, ValueId> packed_copies_;
  std::map<ValueId, ValueId> unpacked_copies_;
};

}  // namespace

void pack_tokens(StageGraph& stage_graph, graph::Graph& graph, const PaddingPlan& plan,
                 const Tokens& tokens, const Masks& masks, Tables& tables) {
  TokenPacker(stage_graph, graph, plan, tokens, masks, tables).run();
}

}  // namespace frit::fusion
