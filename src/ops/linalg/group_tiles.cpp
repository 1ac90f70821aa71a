// Grouped products in tiles. A native step sorts the rows by their groups, and cuts each group's
// rows into tiles. No size depends on the data: there is room for the most tiles that any choice of
// groups could need, and the tiles that are left over have no rows.
#include <algorithm>

#include "base/fail.h"
#include "ops/linalg/grouped_products.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// Even few rows of a group share a pass over its matrix, which costs more than their arithmetic.
constexpr int64_t kLeastTileRows = 8;
// With this many rows, a pass over a matrix is hidden behind the arithmetic.
constexpr int64_t kMostTileRows = 192;

// The three results of the sort are arrays of these records.
struct Choice {
  int64_t token = 0;
  int64_t choice = 0;
};
struct GroupTile {
  int64_t group = 0;
  int64_t first_row = 0;
  int64_t row_count = 0;
};
enum GroupTileField : uint8_t { kTileGroup, kTileFirstRow, kTileRowCount, kTileFields };
struct PlaceInTile {
  int64_t tile = 0;
  int64_t row = 0;
};

struct GroupRows {
  int64_t count = 0;
  int64_t placed = 0;
  int64_t first_row = 0;
  int64_t first_tile = 0;
};

template <typename Record>
std::span<Record> records_of(const View& tensor) {
  return {elements_at<Record>(tensor.data), tensor.size() * sizeof(int64_t) / sizeof(Record)};
}

// Gives the number of tiles that have rows.
int64_t count_rows(const exec::NativeCall& call, std::span<GroupRows> groups, int64_t tile_rows) {
  std::ranges::fill(groups, GroupRows{});
  for (const int64_t group : records_of<int64_t>(call.inputs[0])) {
    if (group < 0 || group >= std::ssize(groups)) {
      fail<InputError>("node {} has a group index that is out of range", call.origin);
    }
    ++groups[group].count;
  }
  int64_t rows = 0;
  int64_t tiles = 0;
  for (GroupRows& group : groups) {
    group.first_row = rows;
    group.first_tile = tiles;
    rows += group.count;
    tiles += (group.count + tile_rows - 1) / tile_rows;
  }
  return tiles;
}

void sort_into_tiles(const exec::NativeCall& call) {
  const std::span chosen = records_of<int64_t>(call.inputs[0]);
  if (chosen.empty()) return;
  const std::span order = records_of<Choice>(call.results[0]->view());
  const std::span tiles = records_of<GroupTile>(call.results[1]->view());
  const std::span places = records_of<PlaceInTile>(call.results[2]->view());
  const std::span groups =
      scratch_of<GroupRows>(call, 0, *elements_at<int64_t>(call.inputs[1].data));
  const int64_t tile_rows = std::ssize(order) - std::ssize(chosen);
  const int64_t used = count_rows(call, groups, tile_rows);

  // An empty tile names a group that is read anyway.
  std::ranges::fill(tiles, GroupTile{.group = chosen[0]});
  std::ranges::fill(order.last(tile_rows), Choice{});
  const int64_t choices = call.inputs[0].shape[1];
  for (int64_t i = 0; i < std::ssize(chosen); ++i) {
    GroupRows& group = groups[chosen[i]];
    const int64_t rank = group.placed++;
    // The tiles with rows lie evenly among the others, so that threads get equal shares.
    const int64_t tile = (group.first_tile + (rank / tile_rows)) * std::ssize(tiles) / used;
    const int64_t row = rank % tile_rows;
    order[group.first_row + rank] = {i / choices, i % choices};
    tiles[tile] = {chosen[i], group.first_row + rank - row, row + 1};
    places[i] = {tile, row};
  }
}

// The order has a tile's worth of rows to spare, so that any tile may be read whole.
graph::NativeUse sorting_into_tiles(Expansion& x) {
  const Shape chosen = x.shape(0);
  const Expr rows = sym::product(chosen);
  const auto& sizes = x.attribute<Shape>("groups_and_tile_rows");
  const Expr length = sym::max(sizes[1], 1);
  // Each group that has rows may leave all but one row of its last tile empty.
  const Expr tiles = sym::floor_div(rows + (sym::min(sizes[0], rows) * (length - 1)), length);
  return {.operands = {x.input(0), size_value(x.builder(), sizes[0])},
          .results = {Type{DType::kInt64, {rows + sizes[1], 2}},
                      Type{DType::kInt64, {tiles, int64_t{kTileFields}}},
                      Type{DType::kInt64, {chosen[0], chosen[1], 2}}},
          .scratch_bytes = sizes[0] * int64_t{sizeof(GroupRows)}};
}

// Fusion makes a contraction of this sum: see fusion/looked_up_operands.h.
loop::Value tile_element(Element& e) {
  const Index at = e.index();
  const auto field = [&](GroupTileField which) { return e.load(2, {at[0], int64_t{which}}); };
  const loop::Value row = e.builder().index(at[1]);
  e.store_only_if(row < field(kTileRowCount));
  const Shape weights = e.shape(1);
  const Expr starts = e.shape(0)[0] - e.result().shape[1] + 1;
  return e.reduce(Op::kAdd, {weights.begin() + 2, weights.end()}, [&](const Index& position) {
    const Expr first = e.builder().bind(field(kTileFirstRow), starts);
    const Expr group = e.builder().bind(field(kTileGroup), weights[0]);
    return grouped_term(e, {first + at[1]}, {group, at[2]}, position);
  });
}

}  // namespace

// A tile has room for twice a group's mean number of rows, so that most groups need only one.
Handle grouped_products_in_tiles(Handle rows, Handle weights, Handle groups) {
  const Expr count = sym::product(groups.shape());
  const Expr group_count = weights.shape()[0];
  const Expr mean = sym::ceil_div(count, sym::max(group_count, 1));
  const Expr tile_rows = rows.builder->env().facts().simplify(sym::min(
      sym::min(groups.shape()[0], count), sym::clamp(mean * 2, kLeastTileRows, kMostTileRows)));
  const Handles sorted = call_all("frit.SortIntoTiles", {cast(groups, DType::kInt64)},
                                  {{"groups_and_tile_rows", Shape{group_count, tile_rows}}}, 3);
  const Handle products =
      call("frit.TileProducts", {call("GatherND", {rows, sorted[0]}), weights, sorted[1]},
           {{"shape", Shape{sorted[1].shape()[0], tile_rows, weights.shape()[1]}}});
  return call("GatherND", {products, sorted[2]});
}

void add_group_tiles(Registry& registry) {
  registry.add(OpDef("frit.SortIntoTiles", "Sorts rows into tiles, each of which has one group.")
                   .input("groups", kInt64Type)
                   .output("order")
                   .output("tiles")
                   .output("places")
                   .required_attribute<Shape>("groups_and_tile_rows")
                   .native(sorting_into_tiles, sort_into_tiles));
  registry.add(OpDef("frit.TileProducts", "Multiplies each tile's rows by its group's matrix.")
                   .input("rows")
                   .input("weights", kFloatTypes)
                   .input("tiles", kInt64Type)
                   .output("products")
                   .dtypes(kFloatTypes)
                   .required_attribute<Shape>("shape")
                   .trait(Trait::kPartial)
                   .shape([](Inference& call) {
                     return Type{compute_type(call.dtype(0)), call.attribute<Shape>("shape")};
                   })
                   .lower(tile_element));
}

}  // namespace frit::ops
