#include "fusion/assemble.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/draft.h"
#include "fusion/panels.h"
#include "fusion/tiling.h"
#include "loop/builder.h"
#include "loop/contraction.h"

namespace frit::fusion {
namespace {

using loop::Axis;
using loop::Buffer;

// A band as two loops: the kernel's over its tiles, and each stage's inside one tile.
struct Tiled {
  Band band;
  Expr length;                // of a whole tile
  Expr start;                 // of this one
  std::optional<Axis> inner;  // none if a tile is one point

  Expr inside() const { return inner ? Expr(inner->index) : Expr(0); }
  bool has(const Expr& index) const {
    return std::ranges::count(band.axes, index.symbol(), &Axis::index) > 0;
  }
};

class Assembler {
 public:
  Assembler(const Network& network, const Group& group, const Settings& settings,
            ArrayTable& arrays)
      : network_(network),
        facts_(network.facts),
        group_(group),
        settings_(settings),
        arrays_(arrays) {}

  Draft run() {
    std::vector<Stage> stages = stages_on_shared_axes();
    const auto as_axis = [](const SharedAxis& axis) { return Axis{axis.indices[0], axis.extent}; };
    if (stages.size() == 1 && stages[0].is_contraction()) find_packed_weights(stages[0]);
    for (const Band& band : choose_bands(network_, stages, map_to_vector(group_.shared, as_axis),
                                         !weights_.empty(), settings_)) {
      add_band(band);
    }
    for (const Stage& stage : stages) declare_result(stage.store());

    for (Stage& stage : stages) {
      for_each_instruction(stage, [&](Instruction& instruction) {
        if (instruction.is_access()) flatten(instruction);
      });
      if (stage.is_contraction()) read_from_panels(stage);
      add_stage(std::move(stage), count_of(draft_.kernel.outer));
    }
    return std::move(draft_);
  }

 private:
  struct Storage {
    int buffer = 0;
    std::optional<std::vector<Expr>> scratch_index;  // what its producer stores at
  };

  struct Weights {
    ValueId constant;
    PackedWeights packed;
  };

  int64_t panel() const { return settings_.target.panel_columns; }

  std::vector<Stage> stages_on_shared_axes() const {
    std::vector<Stage> stages;
    for (int i = 0; i < count_of(group_.members); ++i) {
      sym::Substitution common;
      for (const SharedAxis& axis : group_.shared) common[axis.indices[i]] = axis.indices[0];
      stages.push_back(network_.definitions[group_.members[i]].stage);
      rename(stages.back(), common);
    }
    return stages;
  }

  // A formula that is worked out for each launch becomes one argument of the kernel.
  Expr as_argument(const Expr& formula) {
    if (formula.constant()) return formula;
    // Counting down from far above keeps clear of the ids of the variant's own sizes.
    const Symbol symbol{Symbol::Kind::kSize, INT32_MAX - count_of(draft_.derived)};
    draft_.derived[symbol] = formula;
    return symbol;
  }

  void add_band(const Band& band) {
    const Expr extent = band.extent();
    Tiled tiled{.band = band, .length = as_argument(band.units) * band.unit};
    if (band.role == Band::Role::kRows) pack_level_ = count_of(draft_.kernel.outer);
    if (const Expr tiles = sym::ceil_div(extent, tiled.length); tiles != 1) {
      draft_.kernel.outer.push_back({facts_.new_index(tiles), tiles});
      tiled.start = tiled.length * draft_.kernel.outer.back().index;
    }
    if (tiled.length != 1 || band.role != Band::Role::kPlain) {
      const Expr inside = facts_.simplify(sym::min(tiled.length, extent - tiled.start));
      tiled.inner = Axis{facts_.new_index(inside), inside};
    }
    tiles_.push_back(std::move(tiled));
  }

  const Tiled* band_of(const Expr& index) const {
    const auto found =
        std::ranges::find_if(tiles_, [&](const Tiled& each) { return each.has(index); });
    return found == tiles_.end() ? nullptr : &*found;
  }

  int add_buffer(Buffer buffer, int array) {
    draft_.kernel.buffers.push_back(std::move(buffer));
    draft_.arrays.push_back(array);
    return count_of(draft_.arrays) - 1;
  }

  int add_argument(ValueId id, Buffer::Role role) {
    return add_buffer({role, network_.graph[id].type.dtype, network_.element_count(id)},
                      arrays_.of_value(id));
  }

  // Scratch holds one tile of a value, in the value's own layout. Gives its size and the offset.
  std::pair<Expr, Expr> in_scratch(const Instruction& access,
                                   const std::vector<Expr>& stored) const {
    const graph::Value& value = network_.graph[access.slot];
    Expr size = 1;
    Expr offset;
    for (const int axis : value.axis_order()) {
      const Tiled* tiled = band_of(stored[axis]);
      if (tiled != nullptr && stored[axis] != tiled->band.axes.back().index) continue;
      const Expr extent = tiled != nullptr ? tiled->length : value.type.shape[axis];
      size = size * extent;
      offset = (offset * extent) + (tiled != nullptr ? tiled->inside() : access.index[axis]);
    }
    return {size, offset};
  }

  void declare_result(const Instruction& store) {
    if (!contains(group_.internal, store.slot)) {
      storage_[store.slot] = {add_argument(store.slot, Buffer::Role::kOutput)};
      return;
    }
    const Buffer buffer{Buffer::Role::kScratch, store.dtype, in_scratch(store, store.index).first};
    storage_[store.slot] = {add_buffer(buffer, loop::kNone), store.index};
  }

  void flatten(Instruction& access) {
    if (!storage_.contains(access.slot)) {
      storage_[access.slot] = {add_argument(access.slot, Buffer::Role::kInput)};
    }
    const auto& [buffer, scratch_index] = storage_[access.slot];
    access.index = {scratch_index ? in_scratch(access, *scratch_index).second
                                  : network_.offset(access)};
    access.slot = buffer;
  }

  void find_packed_weights(const Stage& stage) {
    for (const int id : right_loads(stage)) {
      if (const auto packed = pack_weights(network_, stage, stage.inner[id], panel())) {
        weights_.emplace(id, Weights{stage.inner[id].slot, *packed});
      }
    }
  }

  void read_from_panels(Stage& stage) {
    stage.panel = panel();
    for (const int id : right_loads(stage)) {
      Instruction& load = stage.inner[id];
      if (const auto found = weights_.find(id); found != weights_.end()) {
        const auto& [constant, packed] = found->second;
        const Buffer buffer{Buffer::Role::kInput, load.dtype, packed.packing.packed_elements()};
        load.slot = add_buffer(buffer, arrays_.of_packed(constant, packed.packing));
        load.index = {packed.offset};
      } else if (const auto depth = panel_depth(stage, load)) {
        pack_in_scratch(load, *depth, stage.axes.back());
      }
    }
  }

  // Adds a stage that copies what the load reads into panels, at the level above the rows. Beside
  // packed weights the columns move faster than the rows, so it runs for every item.
  void pack_in_scratch(Instruction& load, const std::vector<Axis>& depth, const Axis& column) {
    const Tiled* tiled = band_of(column.index);
    const Expr columns = tiled != nullptr ? tiled->length : column.extent;
    const Expr offset =
        panel_offset(depth, tiled != nullptr ? tiled->inside() : column.index, panel());
    const int buffer = add_buffer(
        {Buffer::Role::kScratch, load.dtype, panel_elements(depth, columns, panel())}, loop::kNone);

    Stage copy{.axes = depth};
    copy.axes.push_back(column);
    loop::Builder builder(facts_);
    builder.store(buffer, load.dtype, {offset}, builder.add(load));
    copy.body = builder.body();
    add_stage(std::move(copy), weights_.empty() ? pack_level_ : count_of(draft_.kernel.outer));
    load.slot = buffer;
    load.index = {offset};
  }

  // Each band's inner loop stands where the last of its axes stood.
  std::vector<Axis> tiled_axes(const Stage& stage) const {
    std::vector<Axis> axes;
    for (const Axis& axis : stage.axes) {
      const Tiled* tiled = band_of(axis.index);
      if (tiled == nullptr) {
        axes.push_back(axis);
      } else if (tiled->inner && axis.index == tiled->band.axes.back().index) {
        axes.push_back(*tiled->inner);
      }
    }
    // A contraction has rows even if there is only ever one.
    if (stage.is_contraction() && axes.size() == 1) {
      axes.insert(axes.begin(), {facts_.new_index(1), 1});
    }
    return axes;
  }

  void add_stage(Stage stage, int level) {
    stage.axes = tiled_axes(stage);
    stage.level = level;
    for_each_expr(stage, [&](Expr& expr) {
      for (const Tiled& tiled : tiles_) {
        expr = at_position(expr, tiled.band.axes, tiled.start + tiled.inside());
      }
      expr = facts_.simplify(expr);
    });
    merge_inner_loops(stage, facts_);
    draft_.kernel.stages.push_back(std::move(stage));
  }

  const Network& network_;
  sym::Facts& facts_;
  const Group& group_;
  const Settings& settings_;
  ArrayTable& arrays_;
  Draft draft_;
  std::vector<Tiled> tiles_;
  int pack_level_ = 0;
  std::map<int, Weights> weights_;  // by the position of the load, in a contraction that is alone
  std::map<ValueId, Storage> storage_;
};

// In instructions on one element. A contraction's multiply-add is far cheaper than a general one.
Expr estimate_work(const Definition& definition) {
  const Stage& stage = definition.stage;
  if (stage.is_update()) return definition.iterations() * count_of(stage.body);
  const Expr finishing = sym::product(extents(stage.axes)) * count_of(stage.body);
  if (stage.is_contraction()) return finishing + definition.iterations();
  return finishing + (definition.iterations() * count_of(stage.inner));
}

}  // namespace

loop::Launch assemble(const Network& network, const Group& group, const Settings& settings,
                      ArrayTable& arrays) {
  loop::Launch launch = finish(Assembler(network, group, settings, arrays).run(), network);
  std::set<int> nodes;
  for (const int member : group.members) {
    const Definition& definition = network.definitions[member];
    launch.work = launch.work + estimate_work(definition);
    nodes.insert(definition.nodes.begin(), definition.nodes.end());
  }
  for (const int node : nodes) append_unique(launch.sources, network.graph.nodes[node].origin);
  return launch;
}

}  // namespace frit::fusion
