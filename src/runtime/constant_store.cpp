#include "runtime/constant_store.h"

#include "base/checked.h"

namespace frit::runtime {

Memory ConstantStore::get(const Constant& constant, const std::optional<Packing>& packing,
                          const ParallelFor& parallel_for) {
  const int64_t element_size = dtype_size(constant.dtype());
  const std::scoped_lock lock(mutex_);
  std::weak_ptr<std::byte>& entry = entries_[{constant.digest(), element_size, packing}];
  Memory memory = entry.lock();
  if (!memory && packing) {
    memory = allocate(checked_multiply(packing->packed_elements(), element_size));
    packing->pack(constant.data().get(), memory.get(), element_size, parallel_for);
  }
  if (!memory) memory = constant.data();
  entry = memory;
  if (packing && packing->is_reversible(constant.size())) constant.keep_only(memory, *packing);
  return memory;
}

}  // namespace frit::runtime
