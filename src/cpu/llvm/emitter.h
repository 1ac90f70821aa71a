// Writes one function for a CPU: its arguments, its masked vector accesses and its calls.
#pragma once

#include "codegen/llvm/emitter.h"
#include "cpu/machine.h"

namespace frit::cpu {

using codegen::Binary;
using codegen::Mask;
using codegen::Pointer;
using codegen::Unary;
using codegen::Value;
using codegen::Variable;

class Emitter : public codegen::Emitter {
 public:
  /// Starts `int name(buffers, sizes, scratch, begin, end, cancellation)`, as in
  /// loop::KernelArguments.
  Emitter(const std::string& name, const Machine& machine);

  const Machine& machine() const { return machine_; }

  Pointer buffer_argument(int position, DType element);
  Value size_argument(int position);
  Pointer scratch_argument();
  Value begin_argument();
  Value end_argument();

  Value convert(Value value, DType dtype) override;
  std::optional<Value> scale(Value value, Value exponent) override;
  Value call(std::string_view function, std::span<const Value> arguments) override;

  // Arithmetic on bytes.
  std::optional<Value> dot_add(Value fields, Value bytes, Value sum) override;
  Value round_to_int(Value real) override;
  Value narrow(Value value, DType dtype) override;
  /// A loop::Op::kNibbleDot as two int16s in each lane, if that is the machine's fastest way. Eight
  /// such results add up without overflow, and `add_pairs` makes int32s of their sum.
  std::optional<Value> nibble_products(Value bytes, Value nibbles);
  Value add_pairs(Value halves);
  /// Whether a table of `size` elements fits in the registers that `permute` reads.
  bool can_permute(DType dtype, int64_t size, int lanes) const;
  /// The table's element at each lane's position, without a gather.
  Value permute(Pointer table, Value positions);

  // Memory accesses. Lanes whose mask is false are not accessed, and load as zero.
  /// Gives `pointer` if the scalar condition holds, and otherwise the address of some zeros. A load
  /// that is masked instead takes hundreds of cycles where its address is not mapped.
  Pointer only_if(Value condition, Pointer pointer);
  Pointer stack_array(DType element, int64_t count);
  /// Loads consecutive elements, or one element from each address if the pointer has several
  /// addresses.
  Value load(Pointer pointer, int lanes, const Mask& mask = {});
  void store(Pointer pointer, Value value, const Mask& mask = {});
  /// A hint to fetch the cache line. The address need not be valid.
  void prefetch(Pointer pointer);

  // Control.
  void return_if(Value condition, int status);
  /// Returns `status` if the call is cancelled. The code polls the cancellation only if `is_due`,
  /// which is seldom true.
  void return_if_stopped(Value is_due, int status);
  /// Calls another generated function, which takes no items and cannot fail. A vector of sizes
  /// stands for its lanes.
  void call_kernel(const std::string& name, std::span<const Pointer> buffers,
                   std::span<const Value> sizes, Pointer scratch);

  /// Ends the function with this status. The module lives as long as the emitter.
  llvm::Module& finish(int status);

 private:
  Machine machine_;
  llvm::Value* zeros_ = nullptr;
};

}  // namespace frit::cpu
