#include "jit/store/records.h"

#include "jit/store/archive.h"

namespace frit::jit {

// clang-format off
template <> inline constexpr int kFieldCount<Digest> = 2;
template <> inline constexpr int kFieldCount<Packing> = 5;
template <> inline constexpr int kFieldCount<Packing::Dimension> = 2;
template <> inline constexpr int kFieldCount<sym::Condition> = 3;
template <> inline constexpr int kFieldCount<sym::Source> = 11;
template <> inline constexpr int kFieldCount<sym::Check> = 6;
template <> inline constexpr int kFieldCount<sym::Contract> = 2;
template <> inline constexpr int kFieldCount<loop::Instruction> = 6;
template <> inline constexpr int kFieldCount<loop::Formula> = 1;
template <> inline constexpr int kFieldCount<loop::Axis> = 2;
template <> inline constexpr int kFieldCount<loop::Accumulator> = 2;
template <> inline constexpr int kFieldCount<loop::Stage> = 9;
template <> inline constexpr int kFieldCount<loop::Buffer> = 4;
template <> inline constexpr int kFieldCount<loop::Kernel> = 5;
template <> inline constexpr int kFieldCount<exec::Cost> = 3;
template <> inline constexpr int kFieldCount<exec::Launch> = 6;
template <> inline constexpr int kFieldCount<exec::Step> = 2;
template <> inline constexpr int kFieldCount<fusion::Refusal> = 3;
template <> inline constexpr int kFieldCount<cpu::RegisterBlocking> = 3;
template <> inline constexpr int kFieldCount<cpu::Machine> = 6;
template <> inline constexpr int kFieldCount<StoredConstant> = 5;
template <> inline constexpr int kFieldCount<StoredArray> = 6;
template <> inline constexpr int kFieldCount<StoredPlan> = 8;
template <> inline constexpr int kFieldCount<StoredCall> = 2;
template <> inline constexpr int kFieldCount<StoredCall::Input> = 3;
template <> inline constexpr int kFieldCount<StoredVariant> = 5;
template <> inline constexpr int kFieldCount<StoredOverride> = 3;
template <> inline constexpr int kFieldCount<StoredModel> = 3;
// clang-format on

std::string encode(const StoredModel& model) {
  ArchiveWriter writer;
  writer.write(model);
  return writer.bytes();
}

StoredModel decode(std::string_view bytes) { return ArchiveReader(bytes).next<StoredModel>(); }

}  // namespace frit::jit
