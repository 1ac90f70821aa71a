#include "jit/store/model_entry.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "graph/digest.h"
#include "jit/store/archive.h"

namespace frit::jit {
namespace {

StoredModel decode(std::string_view bytes) { return ArchiveReader(bytes).next<StoredModel>(); }

}  // namespace

// The graph's digest covers each weight's bytes, wherever the bytes were stored. A plan serves any
// number of threads, any seed and any memory limit, so the key leaves those options out.
ModelEntries::ModelEntries(std::shared_ptr<Cache> cache, const graph::Graph& source,
                           const Options& options)
    : cache_(std::move(cache)) {
  if (!cache_->holds_models()) return;
  const std::set disabled(options.disable_passes.begin(), options.disable_passes.end());
  group_ = Cache::name(
      "variants", fmt::format("{} {} {} {} {}", to_string(graph::digest(source)), options.optimize,
                              options.skip_padding, options.max_variants, join(disabled, ",")));
}

StoredModel ModelEntries::find(const Options& options) const {
  StoredModel wanted{hardware::Hardware::wanted_by(options)};
  if (!cache_->holds_models()) return wanted;
  if (const auto entry = cache_->find(entry_name(wanted.hardware))) return decode(*entry);

  std::optional<StoredModel> best;
  for (const std::string& name : cache_->list(group_)) {
    const auto entry = cache_->find(name);
    if (!entry) continue;
    StoredModel other = decode(*entry);
    if (other.hardware.may_stand_in(options) &&
        (!best || other.hardware.is_faster_than(best->hardware))) {
      best = std::move(other);
    }
  }
  return std::move(best).value_or(std::move(wanted));
}

void ModelEntries::store(const StoredModel& model) const {
  cache_->expect_all_stored();
  ArchiveWriter writer;
  writer.write(model);
  cache_->store(entry_name(model.hardware), writer.finish());
  cache_->expect_all_stored();
}

std::string ModelEntries::entry_name(const hardware::Hardware& hardware) const {
  return Cache::name(group_, hardware.key());
}

}  // namespace frit::jit
