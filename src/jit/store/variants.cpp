#include "jit/store/variants.h"

#include <algorithm>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "jit/function_index.h"
#include "jit/store/archive.h"
#include "jit/store/constants.h"

namespace frit::jit {
namespace {

using runtime::ConstantStore;

// A compiled folder is shipped, and the request's call may have held someone's data. Planning reads
// elements through the variant's formulas alone, so every other element is stored as zero.
VariantRequest without_data(VariantRequest request, std::span<const loop::Formula> formulas) {
  if (!request.call) return request;
  specialize::ExampleInputs blank = *request.call;
  for (auto& input : blank.inputs) std::ranges::fill(input.elements, std::byte{0});
  for (const loop::Formula& formula : formulas) {
    for (const loop::Instruction& load : formula.body) {
      if (load.op != loop::Op::kLoad) continue;
      const int64_t size = dtype_size(load.dtype);
      const int64_t start = load.index[0].offset() * size;
      std::copy_n(request.call->inputs[load.ref].elements.begin() + start, size,
                  blank.inputs[load.ref].elements.begin() + start);
    }
  }
  request.call = std::make_shared<const specialize::ExampleInputs>(std::move(blank));
  return request;
}

StoredVariant record_variant(const Function& function, const Variant& variant,
                             ArchiveWriter& writer) {
  StoredVariant stored{function.identity(),
                       without_data(variant.request, variant.compiled.formulas),
                       variant.history.cause};
  if (any_operator_has(function.source().nodes, graph::Trait::kFromUser)) return stored;
  writer.write(variant.compiled);
  stored.compiled = writer.finish();
  return stored;
}

std::optional<CompiledGraph> recall_compiled(const StoredVariant& stored,
                                             std::span<const ConstantPtr> constants) {
  if (!stored.compiled) return std::nullopt;
  ArchiveReader reader(*stored.compiled, constants);
  auto compiled = reader.next<CompiledGraph>();
  return reader.lacks_constants() ? std::nullopt : std::optional(std::move(compiled));
}

}  // namespace

StoredFunctions record_variants(const Function& function, ConstantStore& store) {
  StoredFunctions records;
  ArchiveWriter writer;
  const FunctionIndex index(function);
  for (const FunctionIndex::Entry& entry : index.entries()) {
    for (const VariantPtr& variant : entry.variants) {
      records.variants.push_back(record_variant(*entry.function, *variant, writer));
    }
  }
  store.adopt(writer.constants(), serial_for);
  records.constants = map_to_vector(writer.constants(), record_constant);
  return records;
}

RecalledVariants recall_variants(const StoredFunctions& records, std::span<const ConstantPtr> own,
                                 ConstantStore& store) {
  RecalledVariants recalled;
  if (records.variants.empty()) return recalled;
  KnownConstants known;
  known.add(own);
  const std::vector<ConstantPtr> constants = map_to_vector(
      records.constants, [&](const StoredConstant& each) { return known.recall(each, store); });
  for (const StoredVariant& stored : records.variants) {
    recalled[stored.function].push_back(
        {stored.request, stored.cause, recall_compiled(stored, constants)});
  }
  return recalled;
}

}  // namespace frit::jit
