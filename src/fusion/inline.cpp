// Inlining goes from the outputs backwards, so that each map is judged by its final readers: the
// two uses of x in x * erf(x) have by then become one load in one stage.
#include <algorithm>
#include <set>

#include "base/ranges.h"
#include "fusion/access_cost.h"
#include "fusion/axes.h"
#include "fusion/splice.h"
#include "fusion/stage_graph.h"
#include "fusion/weights.h"
#include "graph/lowering.h"
#include "graph/op_def.h"
#include "loop/index_tests.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

// A formula of indices and sizes up to this long is cheaper to repeat than to store.
constexpr int kMaxIndexMapInstructions = 48;

// A dense window of 7 points pads an axis by 6. A dilated window may pad by far more than the image
// has, and then skips most of its loads by testing for the edge.
constexpr int64_t kMaxCopiedBorder = 8;
// A long window pads by more, and reads a copy that is up to this many times as large as the image.
constexpr double kMaxCopyGrowth = 8;
// Up to this many tests for each point of a window cost less than a copy, even on whole vectors.
constexpr int64_t kMaxTestedTaps = 9;
// A Concat's part that lies in shorter runs than this shares too many cache lines with other parts.
constexpr double kLeastPartRun = 32;

sym::Substitution axes_at(const Definition& map, const std::vector<Expr>& index) {
  sym::Substitution symbols;
  for (int axis = 0; axis < count_of(index); ++axis) {
    if (const auto symbol = map.stage.store().index[axis].symbol()) symbols[*symbol] = index[axis];
  }
  return symbols;
}

// For each value, whether the value is a short map that reads no memory even with its operands
// inlined.
std::vector<bool> find_index_maps(const StageGraph& stage_graph) {
  std::vector<int> sizes(stage_graph.graph.values.size(), kMaxIndexMapInstructions + 1);
  for (const Definition& definition : stage_graph.definitions) {
    if (!definition.is_plain_map() || definition.role == Definition::Role::kTable) continue;
    int size = definition.size();
    for (const Instruction* load : definition.loads()) size += sizes[load->ref];
    sizes[definition.result()] = std::min(size, kMaxIndexMapInstructions + 1);
  }
  return map_to_vector(sizes, [](int size) { return size <= kMaxIndexMapInstructions; });
}

// Whether the map only multiplies or divides one load by a number, as attention does to its keys.
bool is_scaling(const Definition& map) {
  const loop::Body& body = map.stage.body;
  return body.size() == 4 && (body[2].op == Op::kMul || body[2].op == Op::kDiv) &&
         map.loads().size() == 1 && std::ranges::count(body, Op::kLiteral, &Instruction::op) == 1;
}

// Whether the map makes bytes of wider numbers, as the last step of quantising does.
bool narrows_to_bytes(const Definition& map) {
  const DType dtype = map.stage.store().dtype;
  const auto is_wide = [](const Instruction* load) { return dtype_size(load->dtype) > 1; };
  return (dtype == DType::kInt8 || dtype == DType::kUInt8) &&
         std::ranges::any_of(map.loads(), is_wide);
}

bool looks_up_bytes(const Definition& map) {
  return narrows_to_bytes(map) &&
         std::ranges::count(map.stage.body, Op::kBind, &Instruction::op) > 0;
}

// For each value, whether it holds bytes that could be made in the epilogue of a reduction.
std::vector<bool> find_narrowed_results(const StageGraph& stage_graph) {
  std::vector<bool> is_wide_result(stage_graph.graph.values.size());
  std::vector<bool> is_narrowed(is_wide_result.size());
  for (const Definition& definition : stage_graph.definitions) {
    const auto is_result = [&](const Instruction* load) { return is_wide_result[load->ref]; };
    const bool follows =
        definition.is_plain_map() && std::ranges::any_of(definition.loads(), is_result);
    is_narrowed[definition.result()] = follows && narrows_to_bytes(definition);
    is_wide_result[definition.result()] = (follows || !definition.stage.accumulators.empty()) &&
                                          dtype_size(definition.stage.store().dtype) > 1;
  }
  return is_narrowed;
}

// Whether the index is that of a sliding window. Long parts that only adjoin are no such window.
bool slides(const Expr& index, const Stage& stage) {
  const auto moving = [&](std::vector<loop::Axis> axes) {
    std::erase_if(axes, [&](const loop::Axis& axis) { return !index.depends_on(axis.index); });
    return axes;
  };
  const std::vector<loop::Axis> outer = moving(stage.axes);
  const std::vector<loop::Axis> inner = moving(stage.reduced);
  if (outer.empty() || inner.empty()) return false;
  return stage.is_window || is_short_reduction(stage) || outer.size() > 1 || inner.size() > 1 ||
         !collapses(index, outer[0], inner[0]);
}

// For each value, whether it comes from a convolution, a pool or a resizing, by way of maps alone.
std::vector<bool> find_images(const StageGraph& stage_graph) {
  std::vector<bool> is_image(stage_graph.graph.values.size());
  for (const Definition& definition : stage_graph.definitions) {
    const graph::OpDef& op = *stage_graph.graph.nodes[definition.main_node].op;
    const auto loads_image = [&](const Instruction* load) { return is_image[load->ref]; };
    is_image[definition.result()] =
        definition.stage.is_window || op.has(graph::Trait::kWritesImage) ||
        op.has(graph::Trait::kResamples) ||
        (definition.is_plain_map() && std::ranges::any_of(definition.loads(), loads_image));
  }
  return is_image;
}

class Inliner {
 public:
  Inliner(StageGraph& stage_graph, const std::optional<MemoryModel>& memory)
      : stage_graph_(stage_graph),
        memory_(memory),
        is_image_(find_images(stage_graph)),
        is_index_map_(find_index_maps(stage_graph)),
        is_weight_(find_decoded_weights(stage_graph)),
        is_widened_(find_widened_bytes(stage_graph)),
        is_narrowed_result_(find_narrowed_results(stage_graph)),
        readers_(stage_graph.graph.values.size()) {}

  void run() {
    std::vector<Definition>& definitions = stage_graph_.definitions;
    std::vector<bool> stays(stage_graph_.graph.values.size());
    for (const ValueId value : stage_graph_.stored_values()) stays[value] = true;
    for (int i = count_of(definitions) - 1; i >= 0; --i) {
      Definition& definition = definitions[i];
      const ValueId result = definition.result();
      if (stays[result] || (!readers_[result].empty() && !should_inline(definition))) {
        stays[result] = true;
        if (suits_parts_in_place(definition)) definition.role = Definition::Role::kConcat;
        note_loads(definition);
        continue;
      }
      for (Definition* reader : readers_[result]) {
        inline_into(definition, *reader);
        note_loads(*reader);
      }
    }
    std::erase_if(definitions, [&](const Definition& each) { return !stays[each.result()]; });
  }

 private:
  void note_loads(Definition& reader) {
    for (const Instruction* load : reader.loads()) {
      readers_[load->ref].insert(&reader);
    }
  }

  bool should_inline(const Definition& map) const {
    if (!map.is_plain_map() || map.role == Definition::Role::kTable) return false;
    const bool is_cheap = map.is_view() || is_index_map_[map.result()] || is_weight_[map.result()];
    // Inside its reader the map could not become an epilogue, and the sums would be in memory in
    // place of the bytes.
    if (!is_cheap && is_narrowed_result_[map.result()]) return false;
    // A single map takes the place of the Concat's own copy. Other readers would repeat its tests.
    const std::set<Definition*>& readers = readers_[map.result()];
    if (suits_parts_in_place(map) &&
        (readers.size() > 1 || (*readers.begin())->stage.kind != Stage::Kind::kMap)) {
      return false;
    }
    int uses = 0;
    for (const Definition* reader : readers) {
      if (reader->role == Definition::Role::kConcat) return false;
      int size = reader->size();
      for (const Instruction* load : reader->loads()) {
        if (load->ref != map.result()) continue;
        if (map.is_view() && tests_too_often(map, *load, *reader)) return false;
        // Inside a Pad or a Concat, a lookup would be masked, and so could only gather.
        if (load->operands[0] != loop::kNone && looks_up_bytes(map)) return false;
        size += map.size();
        if (size > kMaxStageInstructions) return false;
        if (map.greatest_index_cost() * index_cost(load->index) > kMaxIndexCost) return false;
        if (reader->stage.is_contraction()) {
          if (!stays_strided(map, *load, reader->stage)) return false;
        } else if (!is_cheap &&
                   ((++uses > 1 && !is_widened_[map.result()]) || is_repeated(*load, *reader))) {
          return false;
        } else if (memory_ && !adds_wide_border(map) && !keeps_vectors(map, *load, reader->stage)) {
          return false;
        }
      }
    }
    return true;
  }

  // Whether the definition is a Concat of images whose parts each lie in long runs.
  bool suits_parts_in_place(const Definition& definition) const {
    const graph::Graph& graph = stage_graph_.graph;
    if (!memory_ || !is_image_[definition.result()] ||
        !graph.nodes[definition.main_node].op->has(graph::Trait::kConcatenates)) {
      return false;
    }
    const graph::Value& whole = graph[definition.result()];
    return std::ranges::all_of(definition.loads(), [&](const Instruction* load) {
      const graph::Shape& shape = graph[load->ref].type.shape;
      double run = 1;
      for (const int axis : whole.axis_order()) {
        run = (shape[axis] == whole.type.shape[axis] ? run : 1) * likely(shape[axis]);
      }
      return run >= kLeastPartRun;
    });
  }

  // The offset that one of the map's loads would have inside the reader. The function substitutes
  // axis by axis, as inlining does, because the parts of a split index may not join up again.
  Expr inlined_offset(const Definition& map, Instruction inner, const Instruction& load) const {
    for (Expr& index : inner.index) {
      index = stage_graph_.facts.simplify(sym::substitute(index, axes_at(map, load.index)));
    }
    return stage_graph_.offset(inner);
  }

  // Whether the reader would still load whole vectors wherever it can now. A window would repeat a
  // gather for each of its points, and a map can turn only loads that run along one of its axes.
  bool keeps_vectors(const Definition& map, const Instruction& load, const Stage& reader) const {
    if (reader.axes.empty() || (reader.kind != Stage::Kind::kMap && !reader.is_window)) return true;
    const auto spacing_along = [&](const Expr& offset, const loop::Axis& axis) {
      return spacing(stage_graph_.facts, offset, axis.index, memory_->lanes);
    };
    const auto all_within = [&](Spacing most, const loop::Axis& axis) {
      return std::ranges::all_of(map.loads(), [&](const Instruction* inner) {
        return spacing_along(inlined_offset(map, *inner, load), axis) <= most;
      });
    };
    const loop::Axis& along = reader.axes.back();
    const Expr offset = stage_graph_.offset(load);
    if (spacing_along(offset, along) != Spacing::kScattered) {
      return !reader.is_window || all_within(Spacing::kClose, along);
    }
    if (!is_image_[map.result()] && stage_graph_.graph[reader.store().ref].layout.empty()) {
      return true;
    }
    if (all_within(Spacing::kClose, along)) return true;
    const auto across = std::ranges::find_if(reader.axes, [&](const loop::Axis& axis) {
      return spacing_along(offset, axis) == Spacing::kAdjacent;
    });
    if (across != reader.axes.end()) return all_within(Spacing::kAdjacent, *across);
    // The reader interleaves, which it can do only once.
    return std::ranges::all_of(map.loads(), [&](const Instruction* inner) {
      return map.stage.axes.empty() || spacing_along(stage_graph_.offset(*inner),
                                                     map.stage.axes.back()) <= Spacing::kAdjacent;
    });
  }

  // A contraction reads each element many times, and its inner loop only steps pointers. The only
  // arithmetic that a contraction takes in is in the right operand: the decoding of a weight, or
  // what the copy into panels can do on the way.
  bool stays_strided(const Definition& map, const Instruction& load, const Stage& reader) const {
    const loop::Body& body = map.stage.body;
    const bool is_copy = body.size() == 2 && body[0].op == Op::kLoad;
    const bool suits_right =
        is_weight_[map.result()] || (is_scaling(map) && readers_[map.result()].size() == 1);
    if (!is_copy && (!suits_right || &load == &reader.left())) return false;
    const auto at_load = [&](const Expr& expr) {
      return stage_graph_.facts.simplify(sym::substitute(expr, axes_at(map, load.index)));
    };
    const Symbol column = reader.axes.back().index;
    return std::ranges::all_of(body, [&](const Instruction& instruction) {
      if (instruction.op == Op::kIndex) return !at_load(instruction.index[0]).depends_on(column);
      if (instruction.op != Op::kLoad) return true;
      const Expr offset = inlined_offset(map, instruction, load);
      const auto is_linear = [&](const loop::Axis& axis) {
        return sym::linear_in(offset, axis.index).has_value();
      };
      return is_linear(reader.axes.back()) && std::ranges::all_of(reader.reduced, is_linear);
    });
  }

  // A Pad or a Concat tests each element's index, and a sliding window would repeat those tests.
  // That pays where one test serves a whole vector, and the window's rows are written out.
  bool tests_too_often(const Definition& view, const Instruction& load,
                       const Definition& reader) const {
    const auto is_masked = [](const Instruction* each) { return each->operands[0] != loop::kNone; };
    const int64_t tests = std::ranges::count_if(view.loads(), is_masked);
    const Stage& stage = reader.stage;
    if (tests == 0 || !(stage.is_window || is_short_reduction(stage)) ||
        !is_repeated(load, reader)) {
      return false;
    }
    if (tests > 1) return true;
    if (likely(sym::product(extents(stage.reduced))) <= kMaxTestedTaps) return false;
    if (likely(stage.reduced.back().extent) > loop::kMaxWrittenOutTaps) {
      return likely(stage_graph_.element_count(view.result())) <=
             kMaxCopyGrowth * likely(stage_graph_.element_count(view.loads()[0]->ref));
    }
    const graph::Value& padded = stage_graph_.graph[view.result()];
    const graph::Shape& source = stage_graph_.graph[view.loads()[0]->ref].type.shape;
    const int innermost = padded.axis_order().back();
    const bool tests_lanes = !memory_ || count_of(source) != padded.rank() ||
                             source[innermost] != padded.type.shape[innermost];
    return tests_lanes && adds_thin_border(view);
  }

  // A copy of a Pad with a wide border could be far larger than its operand, so the operand is what
  // gets transposed.
  bool adds_wide_border(const Definition& map) const {
    const auto loads = map.loads();
    return map.is_view() && loads.size() == 1 && loads[0]->operands[0] != loop::kNone &&
           !adds_thin_border(map);
  }

  bool adds_thin_border(const Definition& view) const {
    const graph::Shape& padded = stage_graph_.graph[view.result()].type.shape;
    const graph::Shape& source = stage_graph_.graph[view.loads()[0]->ref].type.shape;
    return std::ranges::equal(padded, source, [&](const Expr& whole, const Expr& inside) {
      return stage_graph_.facts.proves(sym::at_most(whole - inside, kMaxCopiedBorder));
    });
  }

  // Whether the load reaches elements more than once: by broadcasting, by a sliding window, or by
  // indices that are data.
  bool is_repeated(const Instruction& load, const Definition& reader) const {
    const auto is_used = [&](const loop::Axis& axis) { return load.depends_on(axis.index); };
    const Stage& stage = reader.stage;
    if (!std::ranges::all_of(stage.axes, is_used) || !std::ranges::all_of(stage.reduced, is_used)) {
      return true;
    }
    if (reader.iterations() == stage_graph_.element_count(load.ref)) return false;
    return std::ranges::any_of(load.index, [&](const Expr& index) { return slides(index, stage); });
  }

  void inline_into(const Definition& map, Definition& reader) const {
    rewrite(reader.stage, stage_graph_.facts, [&](loop::Builder& builder, const loop::Body&) {
      return Splice{.replace_load = [&map, &builder](const Instruction& load,
                                                     std::optional<loop::Value> mask) {
        if (load.ref != map.result()) return std::optional<loop::Value>();
        const Splice at_load{.symbols = axes_at(map, load.index), .mask = mask};
        return std::optional(splice(builder, map.stage.body, at_load).back());
      }};
    });
    const auto is_masked = [](const Instruction* load) { return load->operands[0] != loop::kNone; };
    if (std::ranges::any_of(map.loads(), is_masked)) decide_tests(reader.stage, stage_graph_.facts);
    reader.absorb_nodes(map);
  }

  StageGraph& stage_graph_;
  std::optional<MemoryModel> memory_;
  std::vector<bool> is_image_;
  std::vector<bool> is_index_map_;
  std::vector<bool> is_weight_;
  std::vector<bool> is_widened_;
  std::vector<bool> is_narrowed_result_;
  std::vector<std::set<Definition*>> readers_;  // in the order of the definitions
};

}  // namespace

void inline_maps(StageGraph& stage_graph, const std::optional<MemoryModel>& memory) {
  Inliner(stage_graph, memory).run();
}

}  // namespace frit::fusion
