// Writes a module of functions for a GPU. The code is that of one thread, and all values are
// scalars.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "codegen/llvm/emitter.h"
#include "codegen/llvm/toolchain.h"

namespace frit::cuda {

using codegen::Mask;
using codegen::Pointer;
using codegen::Unary;
using codegen::Value;
using codegen::Variable;
using Values = std::vector<Value>;

inline constexpr int kWarpThreads = 32;
/// The most bytes that one thread loads, stores or copies in one instruction.
inline constexpr int kVectorBytes = 16;

class Emitter : public codegen::Emitter {
 public:
  Emitter();

  enum class Parameter : uint8_t { kAddress, kInteger };
  struct Bounds {
    int threads = 1;
    /// How many blocks should fit on a multiprocessor, which bounds a thread's registers. With two,
    /// one block computes while the other waits at a barrier. Told nothing, NVIDIA's assembler
    /// would spill registers to fit more blocks.
    int resident_blocks = 2;
  };
  /// Adds a function that the host can launch.
  void define_entry(const std::string& name, std::span<const Parameter> parameters, Bounds bounds,
                    const std::function<void()>& body);
  Pointer address_parameter(int position, DType element);
  Value integer_parameter(int position);
  /// Ends the module, and gives it as PTX or as LLVM IR.
  std::string finish(codegen::Format format);

  /// An int32.
  Value number(int64_t value) { return constant(Scalar::from_integer(DType::kInt32, value)); }
  /// The thread's position in its block, as an int32.
  Value thread();
  /// These two are int64s.
  Value block();
  Value block_count();

  Value call(std::string_view function, std::span<const Value> arguments) override;
  std::optional<Value> dot_add(Value fields, Value bytes, Value sum) override;
  Value round_to_int(Value real) override;
  /// 2^x for a float32 in one instruction, within 2 units in the last place.
  Value approximate_exp2(Value x);

  // Memory accesses.
  /// The block's dynamic shared memory, as bytes.
  Pointer shared_memory();
  /// An address that a `select` can mix with addresses in other kinds of memory.
  Pointer generic(Pointer pointer);
  Value is_aligned(Pointer pointer, int bytes);
  Value load(Pointer pointer);
  void store(Pointer pointer, Value value);
  /// These two access a power of 2 of consecutive elements in as few instructions as possible. The
  /// address is aligned to the size of them all, or to `kVectorBytes`.
  Values load_aligned(Pointer pointer, int count);
  void store_aligned(Pointer pointer, const Values& values);
  /// These two do the same at any address, which they test. With a false mask, a load gives zeros.
  Values load_run(Pointer pointer, int count, const Mask& mask = {});
  void store_run(Pointer pointer, const Values& values);
  /// These two access a word that the host may access at the same time.
  Value load_volatile(Pointer pointer);
  void store_volatile(Pointer pointer, Value value);
  void add_atomically(Pointer pointer, Value integer);

  /// Starts to copy `kVectorBytes` from global to shared memory, or zeros unless `is_inside`.
  void copy_async(Pointer to, Pointer from, Value is_inside);
  /// Closes the group of the copies that this thread has started since the last group.
  void commit_copies();
  /// Waits until at most `pending` of this thread's latest groups are unfinished.
  void wait_for_copies(int pending);

  // What all the threads of a block have to reach together.
  void barrier();
  /// A barrier that tells whether the condition holds in any thread.
  Value barrier_any(Value condition);
  void exit_if(Value condition);

  // What all the threads of a warp have to reach together.
  void warp_barrier();
  /// The value that the lane `own lane ^ distance` has.
  Value shuffle_xor(Value value, int distance);
  /// Loads four matrices of 8 rows and `kVectorBytes` from shared memory, as uint32s. Lane l names
  /// row l % 8 of matrix l / 8, and gets word l % 4 of row l / 4 of each matrix. Transposing takes
  /// the elements to have 16 bits.
  enum class Order : uint8_t { kAsStored, kTransposed };
  std::array<Value, 4> load_matrices(Pointer row, Order order);
  /// PTX's mma.sync of 16 rows, 8 columns and 32 bytes of depth. The factors are float16, bfloat16
  /// or int8, and the sums are float32 or int32.
  std::array<Value, 4> multiply_matrices(DType factors, const std::array<Value, 4>& left,
                                         const std::array<Value, 2>& right,
                                         const std::array<Value, 4>& sums);

 private:
  Values load_words(Pointer pointer, int count);
  Values to_words(const Values& elements);
  Values from_words(const Values& words, DType element);
};

}  // namespace frit::cuda
