#include "runtime/constant_store.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/checked.h"
#include "base/ranges.h"
#include "base/text.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

using Key = ConstantStore::Key;

// Most weights fit a buffer of this size, which is reused to read each weight in turn. A larger
// weight gets memory of its own, which is freed as soon as the weight is packed.
constexpr int64_t kScratchBytes = int64_t{16} << 20;

std::string entry_name(const Key& key) {
  std::string text = fmt::format("{} {}", to_string(key.digest), key.element_size);
  if (const std::optional<Packing>& packing = key.packing) {
    const auto dimension = [](const Packing::Dimension& each) {
      return fmt::format("{}x{}", each.extent, each.stride);
    };
    text += fmt::format(" {} [{}] [{}] {} {} {} {}", packing->offset,
                        join(packing->batch, " ", dimension), join(packing->depth, " ", dimension),
                        dimension(packing->columns), packing->panel, dimension(packing->word),
                        packing->flips_sign);
  }
  return Cache::name("weights", text);
}

Key key_of(const Constant& constant, const std::optional<Packing>& packing) {
  return Key::of(constant.digest(), constant.dtype(), constant.shape(), packing);
}

bool is_constant(const exec::Array& array) { return array.home == exec::Array::Home::kConstant; }

}  // namespace

Key Key::of(Digest digest, DType dtype, std::span<const int64_t> shape,
            const std::optional<Packing>& packing) {
  const int64_t elements = packing ? packing->packed_elements() : element_count(shape);
  return {digest, dtype_size(dtype), checked_multiply(elements, dtype_size(dtype)), packing};
}

std::vector<Memory> ConstantStore::get(std::span<const exec::Array> arrays,
                                       const ParallelFor& parallel_for) {
  std::vector<Key> keys;
  for (const exec::Array& array : arrays) {
    if (is_constant(array)) keys.push_back(key_of(*array.constant, array.packing));
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  const std::vector<Memory> known = find_while_locked(keys, parallel_for);
  std::set<Key> missing;
  int64_t bytes = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (known[i] || !keys[i].packing || !missing.insert(keys[i]).second) continue;
    bytes = checked_add(bytes, round_up(keys[i].bytes, kAlignment));
  }

  const Memory block = allocate(bytes);
  const int64_t scratch_bytes = std::min(bytes, kScratchBytes);
  const Memory scratch = allocate(scratch_bytes);
  std::byte* next = block.get();
  auto next_key = keys.begin();
  return map_to_vector(arrays, [&](const exec::Array& array) {
    if (!is_constant(array)) return Memory();
    const Constant& constant = *array.constant;
    const Key& key = *next_key++;
    Memory memory = entries_[key].lock();
    if (!memory && key.packing) {
      memory = Memory(block, std::exchange(next, next + round_up(key.bytes, kAlignment)));
      constant.pack(*key.packing, memory.get(), parallel_for,
                    std::span(scratch.get(), scratch_bytes));
    }
    if (!memory) memory = constant.data();
    entries_[key] = memory;
    if (key.packing ? key.packing->is_reversible(constant.size()) : !constant.storage().packing) {
      constant.keep_only({memory, key.packing});
    }
    return memory;
  });
}

void ConstantStore::adopt(std::span<const ConstantPtr> constants, const ParallelFor& parallel_for) {
  std::vector<exec::Array> arrays;
  for (const ConstantPtr& constant : constants) {
    if (constant->storage().packing || key_of(*constant, {}).bytes < kWeightBytes) continue;
    arrays.push_back({.home = exec::Array::Home::kConstant, .constant = constant});
  }
  get(arrays, parallel_for);
}

Memory ConstantStore::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  return find_while_locked({&key, 1}, serial_for)[0];
}

// Checking a cache entry's seal reads the whole entry, so the seals are checked in parallel, and
// once for each distinct key.
std::vector<Memory> ConstantStore::find_while_locked(std::span<const Key> keys,
                                                     const ParallelFor& parallel_for) {
  std::vector<Memory> found =
      map_to_vector(keys, [&](const Key& key) { return entries_[key].lock(); });
  std::set<Key> seen;
  std::vector<size_t> wanted;
  for (size_t i = 0; i < keys.size() && cache_->holds_models(); ++i) {
    if (!found[i] && keys[i].bytes >= kWeightBytes && seen.insert(keys[i]).second) {
      wanted.push_back(i);
    }
  }
  parallel_for(std::ssize(wanted), [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) found[wanted[i]] = from_cache(keys[wanted[i]]);
  });
  for (const size_t i : wanted) entries_[keys[i]] = found[i];
  return map_to_vector(keys, [&](const Key& key) { return entries_[key].lock(); });
}

Memory ConstantStore::from_cache(const Key& key) const { return cache_->map(entry_name(key)); }

void ConstantStore::store() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    const Memory memory = entry.lock();
    if (!memory || key.bytes < kWeightBytes || from_cache(key)) continue;
    cache_->store(entry_name(key),
                  {reinterpret_cast<const char*>(memory.get()), static_cast<size_t>(key.bytes)});
  }
}

}  // namespace frit::runtime
