#include "jit/store/constants.h"

#include "tensor/tensor.h"

namespace frit::jit {

StoredConstant name_constant(const Constant& constant) {
  return {constant.dtype(), constant.shape(), constant.digest()};
}

StoredConstant record_constant(const ConstantPtr& constant) {
  StoredConstant stored = name_constant(*constant);
  const int64_t bytes = byte_count(constant->dtype(), constant->shape());
  if (bytes >= kWeightBytes) {
    stored.packing = constant->storage().packing;
  } else {
    stored.elements.emplace(reinterpret_cast<const char*>(constant->data().get()), bytes);
  }
  return stored;
}

void KnownConstants::add(std::span<const ConstantPtr> constants) {
  for (const ConstantPtr& constant : constants) {
    known_.try_emplace({constant->digest(), constant->dtype(), constant->shape()}, constant);
  }
}

bool KnownConstants::has(const Constant& constant) const {
  return known_.contains({constant.digest(), constant.dtype(), constant.shape()});
}

ConstantPtr KnownConstants::recall(const StoredConstant& stored) {
  const auto found = known_.find({stored.digest, stored.dtype, stored.shape});
  if (found != known_.end()) return found->second;
  if (!stored.elements) return nullptr;
  auto made = std::make_shared<const Constant>(
      dense_copy({stored.dtype, stored.shape, const_cast<char*>(stored.elements->data())}));
  add({&made, 1});
  return made;
}

ConstantPtr KnownConstants::recall(const StoredConstant& stored, runtime::ConstantStore& store) {
  if (ConstantPtr known = recall(stored)) return known;
  const auto& [dtype, shape, digest, packing, elements] = stored;
  Memory memory = store.find(runtime::ConstantStore::Key::of(digest, dtype, shape, packing));
  if (!memory) return nullptr;
  auto mapped = std::make_shared<const Constant>(dtype, shape, Constant::Survey{digest},
                                                 Constant::Storage{std::move(memory), packing});
  add({&mapped, 1});
  return mapped;
}

}  // namespace frit::jit
