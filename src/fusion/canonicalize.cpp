#include "fusion/canonicalize.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/group.h"
#include "os/memory.h"

namespace frit::fusion {
namespace {

using loop::Buffer;
using loop::Kernel;

// The first and the last stage that need a buffer's contents.
struct Lifetime {
  int first = INT32_MAX;
  int last = 0;
};

std::vector<Lifetime> find_lifetimes(const Kernel& kernel) {
  std::vector<Lifetime> lifetimes(kernel.buffers.size());
  for (int i = 0; i < count_of(kernel.stages); ++i) {
    const Stage& stage = kernel.stages[i];
    // What an outer level writes must last through all the items below that level.
    const bool is_outer = stage.level < count_of(kernel.outer);
    for_each_instruction(stage, [&](const Instruction& access) {
      if (!access.is_access()) return;
      Lifetime& lifetime = lifetimes[access.ref];
      lifetime.first = std::min(lifetime.first, is_outer ? 0 : i);
      lifetime.last = std::max(lifetime.last, is_outer ? INT32_MAX : i);
    });
  }
  return lifetimes;
}

// Whether the stage is a map that writes each element of its result at the index at which it reads
// `old`.
bool replaces(const Stage& stage, const Buffer& old, const Kernel& kernel) {
  if (stage.kind != Stage::Kind::kMap || stage.store().dtype != old.dtype) return false;
  return std::ranges::all_of(stage.body, [&](const Instruction& load) {
    return load.op != Op::kLoad || &kernel.buffers[load.ref] != &old ||
           load.index == stage.store().index;
  });
}

// Buffers whose lifetimes do not overlap share a region, which is as large as its largest buffer.
void lay_out_scratch(Kernel& kernel, const sym::Facts& facts) {
  struct ScratchRegion {
    Expr bytes;
    int busy_until = -1;
    std::vector<Buffer*> buffers;
  };
  const std::vector<Lifetime> lifetimes = find_lifetimes(kernel);
  std::vector<ScratchRegion> regions;
  for (int i = 0; i < count_of(kernel.buffers); ++i) {
    Buffer& buffer = kernel.buffers[i];
    if (buffer.role != Buffer::Role::kScratch) continue;
    const Expr bytes = sym::align(buffer.size * dtype_size(buffer.dtype), kAlignment);
    const int first = lifetimes[i].first;
    // A buffer that has just been read is in the nearest cache, so its region is the best choice.
    auto region = std::ranges::find_if(regions, [&](const ScratchRegion& each) {
      return each.busy_until == first && first > 0 &&
             replaces(kernel.stages[first], *each.buffers.back(), kernel);
    });
    if (region == regions.end()) {
      region = std::ranges::find_if(
          regions, [&](const ScratchRegion& each) { return each.busy_until < first; });
    }
    if (region == regions.end()) region = regions.insert(region, {.bytes = bytes});
    region->bytes = facts.simplify(sym::max(region->bytes, bytes));
    region->busy_until = lifetimes[i].last;
    region->buffers.push_back(&buffer);
  }
  for (const ScratchRegion& region : regions) {
    for (Buffer* buffer : region.buffers) buffer->offset = kernel.scratch_bytes;
    kernel.scratch_bytes = kernel.scratch_bytes + region.bytes;
  }
}

void number_buffers_and_faults(const UnnumberedKernel& unnumbered, const StageGraph& stage_graph,
                               exec::Launch& launch) {
  Kernel& kernel = launch.kernel;
  std::vector<int> order;
  for (const bool wants_scratch : {false, true}) {
    for (const Stage& stage : kernel.stages) {
      for_each_instruction(stage, [&](const Instruction& access) {
        if (access.is_access() && (unnumbered.arrays[access.ref] == loop::kNone) == wants_scratch) {
          append_unique(order, access.ref);
        }
      });
    }
    if (!wants_scratch)
      launch.arrays = map_to_vector(order, [&](int ref) { return unnumbered.arrays[ref]; });
  }
  kernel.buffers = map_to_vector(order, [&](int ref) { return unnumbered.kernel.buffers[ref]; });
  for (Stage& stage : kernel.stages) {
    for_each_instruction(stage, [&](Instruction& instruction) {
      if (instruction.is_access()) instruction.ref = position_or_append(order, instruction.ref);
      if (instruction.op != Op::kCheck) return;
      launch.faults.push_back(stage_graph.faults[instruction.ref]);
      instruction.ref = count_of(launch.faults) - 1;
    });
  }
}

// Calls `visit` on each expression of the kernel that is outside the stages.
template <typename Visit>
void for_each_outer_expr(Kernel& kernel, const Visit& visit) {
  for (loop::Axis& axis : kernel.outer) visit(axis.extent);
  for (Buffer& buffer : kernel.buffers) {
    visit(buffer.size);
    visit(buffer.offset);
  }
  visit(kernel.scratch_bytes);
}

// Whether the atom is a size that strides have divided, such as (height + 3) // 4.
bool is_divided_size(const sym::AtomNode& atom) {
  const std::optional<Symbol> size = (atom.left - atom.left.offset()).symbol();
  return atom.kind == sym::AtomKind::kFloorDiv && size && size->kind == Symbol::Kind::kSize &&
         *size < kFirstSweptRow && atom.left.offset() >= 0 &&
         atom.left.offset() < atom.right.constant().value_or(0);
}

Expr map_divided_sizes(const Expr& expr, const std::function<Expr(const sym::Atom&)>& replace) {
  return sym::map_atoms(expr, [&](const sym::Atom& atom) {
    if (atom->kind == sym::AtomKind::kSymbol) return Expr(atom);
    if (is_divided_size(*atom)) return replace(atom);
    return sym::apply(atom->kind, map_divided_sizes(atom->left, replace),
                      map_divided_sizes(atom->right, replace));
  });
}

// Each divided size becomes an argument, so layers that differ only in their resolution share a
// kernel.
void pass_divided_sizes(Kernel& kernel, sym::Substitution& derived) {
  const auto map_all = [&](const std::function<Expr(const sym::Atom&)>& replace) {
    const auto map = [&](Expr& expr) { expr = map_divided_sizes(expr, replace); };
    for_each_outer_expr(kernel, map);
    for (Stage& stage : kernel.stages) for_each_expr(stage, map);
  };
  std::vector<sym::Atom> sizes;
  map_all([&](const sym::Atom& atom) {
    append_unique(sizes, atom);
    return Expr(atom);
  });
  std::ranges::sort(sizes, {}, [](const sym::Atom& atom) {
    return std::tuple(atom->left.symbols(), atom->right.offset(), atom->left.offset());
  });
  map_all([&](const sym::Atom& atom) {
    const Symbol symbol{Symbol::Kind::kSize,
                        kFirstSweptRow.id - 1 - position_or_append(sizes, atom)};
    derived[symbol] = Expr(atom);
    return Expr(symbol);
  });
}

void number_symbols(const sym::Substitution& derived, exec::Launch& launch) {
  Kernel& kernel = launch.kernel;
  sym::Substitution numbers;
  int index_count = 0;
  const auto number = [&](const Expr& expr) {
    for (const Symbol symbol : expr.symbols()) {
      if (numbers.contains(symbol)) continue;
      const bool is_size = symbol.kind == Symbol::Kind::kSize;
      numbers[symbol] = Symbol{symbol.kind, is_size ? kernel.size_count++ : index_count++};
      if (is_size) launch.sizes.push_back(sym::substitute(symbol, derived));
    }
  };
  for (const loop::Axis& axis : kernel.outer) number(axis.index);
  for_each_outer_expr(kernel, number);
  for (const Stage& stage : kernel.stages) {
    for (const loop::Axis& axis : stage.axes) number(axis.index);
    for (const loop::Axis& axis : stage.reduced) number(axis.index);
    for_each_expr(stage, number);
  }

  for (loop::Axis& axis : kernel.outer) axis.index = *numbers[axis.index].symbol();
  for_each_outer_expr(kernel, [&](Expr& expr) { expr = sym::substitute(expr, numbers); });
  for (Stage& stage : kernel.stages) rename(stage, numbers);
}

}  // namespace

exec::Launch canonicalize(const UnnumberedKernel& unnumbered, const StageGraph& stage_graph) {
  exec::Launch launch{.kernel = unnumbered.kernel};
  number_buffers_and_faults(unnumbered, stage_graph, launch);
  lay_out_scratch(launch.kernel, stage_graph.facts);
  sym::Substitution derived = unnumbered.derived;
  pass_divided_sizes(launch.kernel, derived);
  number_symbols(derived, launch);
  return launch;
}

}  // namespace frit::fusion
