// Between a model's variants and their records.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "driver/module.h"
#include "driver/stored/records.h"

namespace frit::driver {

/// The variants of all its functions. The weights that they name are in its constant store
/// afterwards.
std::vector<StoredVariant> record_variants(Module& module);

/// `own` are the constants that the model's file has given. The other weights come from `store`,
/// and a variant that misses one has to be planned again.
RecalledVariants recall_variants(std::vector<StoredVariant> records,
                                 std::span<const ConstantPtr> own, runtime::ConstantStore& store);

}  // namespace frit::driver
