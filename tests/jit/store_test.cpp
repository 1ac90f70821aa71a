// Variants as data.
#include <gtest/gtest.h>

#include "jit/store/archive.h"
#include "jit/store/variants.h"
#include "support/control_graphs.h"
#include "support/forwarding_target.h"

namespace frit::testing {
namespace {

class UnplanningTarget : public ForwardingTarget {
 public:
  UnplanningTarget() : ForwardingTarget(cpu::host_machine()) {}
  const fusion::Scheduler& scheduler() const override { throw std::logic_error("it plans again"); }
};

TEST(Store, RestoresLoopsBranchesNativeStepsAndCutsWithoutPlanning) {
  SourceGraph g;
  const auto first = g.compile(every_kind_of_step(g));
  EXPECT_EQ(run_every_kind(*first, 2, {1, 3, 1}), (std::vector<double>{144, 16}));
  EXPECT_EQ(run_every_kind(*first, 0, {-2, 1}), (std::vector<double>{4, 1}));
  jit::ArchiveWriter writer;
  writer.write(jit::record_variants(first->main(), *first->resources().constants));

  const auto records = jit::ArchiveReader(writer.finish()).next<jit::StoredFunctions>();
  const auto store = std::make_shared<runtime::ConstantStore>();
  jit::Module second(first->main().source(), first->options(), std::make_shared<UnplanningTarget>(),
                     {.constants = store, .variants = jit::recall_variants(records, {}, *store)});
  EXPECT_EQ(second.compilations(), first->compilations());
  EXPECT_EQ(run_every_kind(second, 1, {2, 2, 1, 5}), (std::vector<double>{100, 16, 4}));
  EXPECT_EQ(run_every_kind(second, 3, {-1}), std::vector{64.0});
}

struct EveryKindOfField {
  std::array<int, 3> numbers{};
  std::optional<sym::Expr> size;
  std::variant<int64_t, std::string> either;
  std::vector<Digest> digests;
  bool last = false;
};

TEST(Archive, CountsAndKeepsTheFieldsOfAnyAggregate) {
  static_assert(jit::field_count<EveryKindOfField>() == 5);
  const sym::Expr size = sym::floor_div(sym::Symbol{}, 3) + 1;
  jit::ArchiveWriter writer;
  writer.write(EveryKindOfField{{1, 2, 3}, size, "text", {{4, 5}}, true});
  const auto read = jit::ArchiveReader(writer.finish()).next<EveryKindOfField>();
  EXPECT_EQ(read.numbers, (std::array{1, 2, 3}));
  EXPECT_TRUE(read.size == size);
  EXPECT_EQ(std::get<std::string>(read.either), "text");
  EXPECT_EQ(read.digests, (std::vector<Digest>{{4, 5}}));
  EXPECT_TRUE(read.last);
}

TEST(Archive, KeepsIntegersOfEveryLength) {
  std::vector<int64_t> numbers{INT64_MIN, INT64_MAX};
  for (int shift = 0; shift < 63; ++shift) {
    const int64_t power = int64_t{1} << shift;
    numbers.insert(numbers.end(), {power - 1, power, -power, -power - 1});
  }
  jit::ArchiveWriter writer;
  writer.write(numbers);
  EXPECT_EQ(jit::ArchiveReader(writer.finish()).next<std::vector<int64_t>>(), numbers);
}

}  // namespace
}  // namespace frit::testing
