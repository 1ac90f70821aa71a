// Fused, generated kernels against the interpreter running one unfused primitive at a time.
#include "cpu/codegen.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "base/ranges.h"
#include "cpu/cpu_target.h"
#include "emulation/emulated_target.h"
#include "support/comparisons.h"
#include "support/sample_graphs.h"

namespace frit::testing {
namespace {

struct NamedBlocking {
  const char* name;
  cpu::RegisterBlocking blocking;
};

constexpr std::array kBlockings{NamedBlocking{"4_lanes", cpu::kNeonBlocking},
                                NamedBlocking{"8_lanes", cpu::kAvx2Blocking},
                                NamedBlocking{"16_lanes", cpu::kAvx512Blocking}};

void build(TestGraph& g, const SampleGraph& sample, std::optional<graph::TargetInfo> target) {
  const Expr m = g.size("m");
  const Expr n = g.size("n");
  g.finish(sample.build(g, m, n), target);
}

// 0, 1, and each side of one vector, of an unrolled step and of a register tile.
std::vector<Integers> sizes_to_try(const cpu::RegisterBlocking& blocking, Random& random) {
  const int64_t lanes = blocking.lanes;
  const int64_t rows = blocking.tile_rows(2);
  const Integers ms{1, 2, 3, rows - 1, rows, rows + 1, lanes, lanes + 1};
  std::vector<Integers> sizes{{0, 0}, {0, 5}, {5, 0}, {1, 1}, {(4 * lanes) + 1, 2}};
  for (const int64_t n : {int64_t{1}, lanes - 1, lanes, lanes + 1, 2 * lanes, (4 * lanes) - 1,
                          4 * lanes, (5 * lanes) + 3}) {
    sizes.push_back({random.pick(ms), n});
  }
  return sizes;
}

void expect_agreement(int position, const cpu::Machine& machine, target::Target& target,
                      const graph::TargetInfo& info, const std::vector<Integers>& all_sizes) {
  const SampleGraph& sample = sample_graphs()[position];
  // A tiny cache makes even these sizes span several tiles.
  cpu::Tuning tuning = tuning_for(machine);
  tuning.near_cache_bytes = 1024;
  TestGraph g;
  build(g, sample, info);
  TestGraph plain;
  build(plain, sample, std::nullopt);
  const exec::ExecutionPlan fused = g.fuse({.tuning = tuning, .threads = 2}).plan;
  const GuardedProgram compiled(fused, target);
  const GuardedProgram interpreted(fused);
  const GuardedProgram unfused(plain.fuse({.fuse = false}).plan);

  Random random(position);
  for (const Integers& numbers : all_sizes) {
    SCOPED_TRACE(::testing::PrintToString(numbers));
    const sym::Bindings sizes = bind_sizes(numbers);
    for (const sym::Check& check : g.env().contract().checks) {
      ASSERT_TRUE(holds(check.condition, sizes));
    }
    const std::vector<Tensor> inputs =
        map_to_vector(g.graph().inputs, [&](const graph::Port& port) {
          const graph::Type& type = g.graph()[port.value].type;
          return random_tensor(type.dtype, sym::evaluate(type.shape, sizes), random);
        });
    const std::vector<Tensor> wanted = unfused.run(inputs, sizes);
    for (const std::vector<Tensor>& found :
         {interpreted.run(inputs, sizes), compiled.run(inputs, sizes, Guard::kAfter),
          compiled.run(inputs, sizes, Guard::kBefore)}) {
      for (int i = 0; i < count_of(wanted); ++i) {
        ASSERT_TRUE(agree(found[i], wanted[i], sample.tolerance)) << "in output " << i;
      }
    }
  }
}

class GeneratedCode : public ::testing::TestWithParam<std::tuple<int, int>> {};

TEST_P(GeneratedCode, AgreesWithTheInterpreterAndStaysInBounds) {
  const auto [position, blocking] = GetParam();
  cpu::Machine machine = cpu::host_machine();
  machine.blocking = kBlockings[blocking].blocking;
  Random random(position);
  expect_agreement(position, machine, *cpu::make_cpu_target(machine),
                   cpu_info(machine.blocking.lanes == 8 ? 2 : 4),
                   sizes_to_try(machine.blocking, random));
}

INSTANTIATE_TEST_SUITE_P(Samples, GeneratedCode,
                         ::testing::Combine(::testing::Range(0, count_of(sample_graphs())),
                                            ::testing::Range(0, count_of(kBlockings))),
                         [](const auto& each) {
                           return sample_graphs()[std::get<0>(each.param)].name + "_" +
                                  kBlockings[std::get<1>(each.param)].name;
                         });

std::vector<int> samples_with_bytes() {
  std::vector<int> positions;
  for (int position = 0; position < count_of(sample_graphs()); ++position) {
    const std::set<std::string> names{"decoded_products", "block_products", "byte_convolutions",
                                      "rounded_bytes"};
    if (names.contains(sample_graphs()[position].name)) positions.push_back(position);
  }
  return positions;
}

// The host's features are cut down to AVX2, and then to AVX2 with the narrow form of VNNI. A host
// that lacks those features tests the instructions that it has.
TEST(ByteProducts, AgreeWithTheInterpreterOnNarrowerMachines) {
  cpu::Machine with_vnni = cpu::host_machine();
  const bool has_avx2 = with_vnni.has("avx2");
  if (has_avx2) with_vnni.blocking = cpu::kAvx2Blocking;
  for (const cpu::Machine& machine :
       {has_avx2 ? cpu::named_machine("x86-64-v3") : with_vnni, with_vnni}) {
    for (const int position : samples_with_bytes()) {
      SCOPED_TRACE(machine.cpu + " " + sample_graphs()[position].name);
      expect_agreement(position, machine, *cpu::make_cpu_target(machine), cpu::target_info(machine),
                       {{1, 3}, {4, 8}, {15, 37}});
    }
  }
}

// Only `make test-full` runs these tests, which need a cross compiler and qemu-user.
TEST(Emulated, AArch64AgreesWithTheInterpreter) {
  const auto target = make_emulated_target(aarch64_machine());
  for (int position = 0; position < count_of(sample_graphs()); ++position) {
    SCOPED_TRACE(sample_graphs()[position].name);
    expect_agreement(position, aarch64_machine(), *target, cpu_info(4), {{9, 23}});
  }
}

TEST(Emulated, DotProductsOfAArch64AgreeWithTheInterpreter) {
  const cpu::Machine machine = aarch64_machine("+neon,+dotprod");
  const auto target = make_emulated_target(machine);
  for (const int position : samples_with_bytes()) {
    SCOPED_TRACE(sample_graphs()[position].name);
    expect_agreement(position, machine, *target, cpu::target_info(machine), {{2, 5}, {14, 23}});
  }
}

// Gives the assembly of the products, and checks that every sample becomes an ELF object.
std::string compile_samples_for(const cpu::Machine& machine, int elf_machine) {
  std::string assembly;
  std::set<std::string> seen;
  for (const SampleGraph& sample : sample_graphs()) {
    TestGraph g;
    build(g, sample, cpu_info());
    const auto compile = [&](const auto& function) {
      const std::string object = generate(function, machine, cpu::Format::kObject);
      EXPECT_TRUE(object.starts_with("\177ELF")) << sample.name;
      EXPECT_EQ(static_cast<uint8_t>(object.at(18)), elf_machine) << sample.name;
      if (sample.name == "products")
        assembly += generate(function, machine, cpu::Format::kAssembly);
    };
    const exec::ExecutionPlan plan = g.fuse({tuning_for(machine)}).plan;
    for (const exec::Launch& launch : plan.launches) {
      compile(launch.kernel);
      for (const cpu::Strip& strip : strips_called_by(launch.kernel, machine)) {
        if (seen.insert(symbol_name(strip)).second) compile(strip);
      }
    }
  }
  return assembly;
}

TEST(OtherMachines, Avx512UsesItsWideRegisters) {
  const cpu::Machine machine{"x86_64-unknown-linux-gnu", "x86-64-v4", "", cpu::kAvx512Blocking};
  EXPECT_NE(compile_samples_for(machine, 62).find("%zmm"), std::string::npos);
}

TEST(OtherMachines, AArch64UsesVectorMultiplyAdd) {
  EXPECT_NE(compile_samples_for(aarch64_machine(), 183).find("fmla"), std::string::npos);
}

TEST(OtherMachines, BytesTakeTheirOwnInstructions) {
  const auto x86 = [](const std::string& features, const cpu::RegisterBlocking& blocking) {
    return cpu::Machine{"x86_64-unknown-linux-gnu", "x86-64-v3", "+avx2," + features, blocking};
  };
  const std::vector<std::tuple<cpu::Machine, std::string, std::string>> cases{
      {aarch64_machine("+neon,+dotprod"), "byte_convolutions", "sdot"},
      {aarch64_machine("+neon,+dotprod"), "block_products", "sdot"},
      {x86("+fma", cpu::kAvx2Blocking), "byte_convolutions", "vpmaddwd"},
      {x86("+fma", cpu::kAvx2Blocking), "block_products", "vpmaddubsw"},
      {x86("+avxvnni", cpu::kAvx2Blocking), "block_products", "vpdpbusd"},
      {x86("+evex512,+avx512f,+avx512bw,+avx512vl,+avx512vnni", cpu::kAvx512Blocking),
       "byte_convolutions", "vpdpbusd"},
  };
  for (const auto& [machine, name, instruction] : cases) {
    TestGraph g;
    build(g, *std::ranges::find(sample_graphs(), name, &SampleGraph::name),
          cpu::target_info(machine));
    const exec::ExecutionPlan plan = g.fuse({tuning_for(machine)}).plan;
    std::string assembly;
    for (const exec::Launch& launch : plan.launches) {
      const std::vector<cpu::Strip> strips = strips_called_by(launch.kernel, machine);
      if (!strips.empty()) assembly += generate(strips.back(), machine, cpu::Format::kAssembly);
    }
    EXPECT_NE(assembly.find(instruction), std::string::npos) << machine.features << " " << name;
  }
}

TEST(Codegen, GivesTheSameObjectEveryTime) {
  const auto compile = [] {
    TestGraph g;
    const Expr batch = g.size("batch");
    g.finish({attention(g, batch, g.size("length"))});
    return generate(g.fuse().plan.launches.at(0).kernel, cpu::host_machine(), cpu::Format::kObject);
  };
  EXPECT_EQ(compile(), compile());
}

}  // namespace
}  // namespace frit::testing
