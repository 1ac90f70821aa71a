#include "runtime/constant_store.h"

#include <set>
#include <utility>

#include "base/checked.h"

namespace frit::runtime {
namespace {

int64_t packed_bytes(const loop::Array& array) {
  return round_up(checked_multiply(array.packing->packed_elements(), dtype_size(array.dtype)),
                  kAlignment);
}

}  // namespace

std::vector<Memory> ConstantStore::get(std::span<const loop::Array> arrays,
                                       const ParallelFor& parallel_for) {
  const auto key_of = [](const loop::Array& array) {
    return Key{array.constant->digest(), dtype_size(array.dtype), array.packing};
  };
  const std::scoped_lock lock(mutex_);
  std::vector<Memory> found(arrays.size());
  std::set<Key> missing;
  int64_t bytes = 0;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].home != loop::Array::Home::kConstant) continue;
    found[i] = entries_[key_of(arrays[i])].lock();
    if (!found[i] && arrays[i].packing && missing.insert(key_of(arrays[i])).second) {
      bytes = checked_add(bytes, packed_bytes(arrays[i]));
    }
  }

  const Memory block = allocate(bytes);
  std::byte* next = block.get();
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].home != loop::Array::Home::kConstant) continue;
    const Constant& constant = *arrays[i].constant;
    const std::optional<Packing>& packing = arrays[i].packing;
    std::weak_ptr<std::byte>& entry = entries_[key_of(arrays[i])];
    Memory& memory = found[i] = entry.lock();
    if (!memory && packing) {
      memory = Memory(block, std::exchange(next, next + packed_bytes(arrays[i])));
      packing->pack(constant.data().get(), memory.get(), dtype_size(constant.dtype()),
                    parallel_for);
    }
    if (!memory) memory = constant.data();
    entry = memory;
    if (packing && packing->is_reversible(constant.size())) constant.keep_only(memory, *packing);
  }
  return found;
}

}  // namespace frit::runtime
