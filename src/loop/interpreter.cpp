#include "loop/interpreter.h"

#include <span>

#include "base/fail.h"
#include "base/ranges.h"
#include "loop/arithmetic.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::loop {
namespace {

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const KernelArguments& arguments) : kernel_(kernel) {
    for (int id = 0; id < kernel.size_count; ++id) {
      bindings_.set({.kind = Symbol::Kind::kSize, .id = id}, arguments.sizes[id]);
    }
    for (const Buffer& buffer : kernel.buffers) {
      std::byte* data = buffer.role == Buffer::Role::kScratch
                            ? arguments.scratch + evaluate(buffer.offset)
                            : arguments.buffers[memory_.size()];
      memory_.push_back({.data = data, .size = evaluate(buffer.size)});
    }
  }

  int run(int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end && status_ == kSuccess; ++item) {
      const int moved = enter_item(item);
      for (const Stage& stage : kernel_.stages) {
        if (item == begin || stage.level >= moved) run_stage(stage);
      }
    }
    return status_;
  }

 private:
  struct Array {
    std::byte* data;
    int64_t size;
  };

  int64_t evaluate(const Expr& expr) const { return sym::evaluate(expr, bindings_); }

  // Returns the least level whose indices differ from the previous item's indices.
  int enter_item(int64_t item) {
    int moved = 0;
    for (int axis = count_of(kernel_.outer) - 1; axis >= 0; --axis) {
      const int64_t extent = evaluate(kernel_.outer[axis].extent);
      bindings_.set(kernel_.outer[axis].index, item % extent);
      if (moved == 0 && item % extent != 0) moved = axis + 1;
      item /= extent;
    }
    return moved;
  }

  template <typename Visit>
  void for_each_point(std::span<const Axis> axes, const Visit& visit) {
    if (axes.empty()) {
      visit();
      return;
    }
    const int64_t extent = evaluate(axes.front().extent);
    for (int64_t i = 0; i < extent && status_ == kSuccess; ++i) {
      bindings_.set(axes.front().index, i);
      for_each_point(axes.subspan(1), visit);
    }
  }

  void run_stage(const Stage& stage) {
    if (evaluate(stage.condition) == 0) return;
    if (stage.is_update()) {
      for_each_point(stage.axes,
                     [&] { for_each_point(stage.reduced, [&] { run_body(stage.body); }); });
      return;
    }
    for_each_point(stage.axes, [&] {
      totals_ = map_to_vector(stage.accumulators, [&](const Accumulator& accumulator) {
        // An oracle should not drift over a long sum.
        const DType type = stage.inner[accumulator.term].type();
        return identity(accumulator.combine, is_float(type) ? DType::kFloat64 : type);
      });
      const std::span<const Axis> reduced = stage.reduced;
      const int outside = axes_outside_blocks(stage);
      for_each_point(reduced.first(outside), [&] {
        block_sum_ = 0;
        for_each_point(reduced.subspan(outside), [&] { run_body(stage.inner); });
        for (int i = 0; i < count_of(totals_) && status_ == kSuccess; ++i) {
          const auto& [combine, term] = stage.accumulators[i];
          totals_[i] = compute(combine, values_[term].cast(totals_[i].dtype()), totals_[i]);
        }
      });
      run_body(stage.body);
    });
  }

  void run_body(const Body& body) {
    values_.clear();
    for (const Instruction& instruction : body) {
      if (status_ != kSuccess) return;
      values_.push_back(execute(instruction));
    }
  }

  Scalar execute(const Instruction& instruction) {
    std::array<Scalar, 3> operands;
    for (int i = 0; i < 3; ++i) {
      if (instruction.operands[i] != kNone) operands[i] = values_[instruction.operands[i]];
    }
    switch (instruction.op) {
      case Op::kLiteral: return instruction.literal;
      case Op::kIndex: return Scalar::from_integer(DType::kInt64, evaluate(instruction.index[0]));
      case Op::kAccumulator: return totals_[instruction.ref].cast(instruction.type());
      case Op::kLoad:
        if (instruction.operands[0] != kNone && operands[0].integer() == 0) {
          return Scalar::from_integer(instruction.type(), 0);
        }
        return Scalar::load(instruction.dtype, memory_[instruction.ref].data, locate(instruction))
            .cast(instruction.type());
      case Op::kStore:
        if (instruction.operands[1] != kNone && operands[1].integer() == 0) return {};
        operands[0]
            .cast(instruction.dtype)
            .store(memory_[instruction.ref].data, locate(instruction));
        return {};
      case Op::kBlockSum:
        block_sum_ += operands[0].integer();
        return Scalar::from_integer(instruction.dtype, block_sum_);
      case Op::kBind:
        bindings_.set(*instruction.index[0].symbol(), operands[0].integer());
        return {};
      case Op::kCheck:
        if (operands[0].integer() == 0) status_ = instruction.ref;
        return {};
      default: return compute(instruction, operands);
    }
  }

  int64_t locate(const Instruction& access) const {
    const int64_t index = evaluate(access.index[0]);
    if (index < 0 || index >= memory_[access.ref].size) {
      bug(fmt::format("a kernel reaches element {} of a buffer of {}", index,
                      memory_[access.ref].size));
    }
    return index;
  }

  const Kernel& kernel_;
  sym::Bindings bindings_;
  std::vector<Array> memory_;
  std::vector<Scalar> values_;
  std::vector<Scalar> totals_;
  int64_t block_sum_ = 0;
  int status_ = kSuccess;
};

}  // namespace

int interpret(const Kernel& kernel, const KernelArguments& arguments) {
  return Interpreter(kernel, arguments).run(arguments.begin, arguments.end);
}

}  // namespace frit::loop
