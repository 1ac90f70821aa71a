// Turns a model's variants into records for a cache, and records back into variants.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "jit/module.h"
#include "jit/store/records.h"

namespace frit::jit {

/// The variants of `function` and of all the functions that it calls. The weights that the variants
/// name are in `store` afterwards.
StoredFunctions record_variants(const Function& function, runtime::ConstantStore& store);

/// `own` are the constants that the model's file has given. The other weights come from `store`,
/// and a variant that lacks a weight has to be planned again.
RecalledVariants recall_variants(const StoredFunctions& records, std::span<const ConstantPtr> own,
                                 runtime::ConstantStore& store);

}  // namespace frit::jit
