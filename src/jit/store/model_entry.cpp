#include "jit/store/model_entry.h"

#include "jit/store/archive.h"

namespace frit::jit {
namespace {

StoredModel decode(std::string_view bytes) { return ArchiveReader(bytes).next<StoredModel>(); }

}  // namespace

ModelEntries::ModelEntries(std::shared_ptr<Cache> cache, const graph::Graph& source,
                           const Options& options)
    : cache_(std::move(cache)) {
  if (cache_->holds_models()) group_ = Cache::name("variants", planning_key(source, options));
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
