// Frit's C interface (C99): tensors, models, graphs, and single calls in two phases. This header
// ends by including a typed wrapper for each operator, unless FRIT_NO_WRAPPERS is defined.
//
// - A pointer may be null only where a comment says so, or where the pointer's count is 0. Nulls
//   are checked before anything else.
// - A call that fails sets the handles that it would have given to null, and changes nothing else.
// - Each `destroy` function accepts null. No argument has to outlive its call, except a tensor's
//   memory.
#ifndef FRIT_FRIT_H
#define FRIT_FRIT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "frit/export.h"

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-*,readability-identifier-naming)

// ---- Errors ----

typedef enum frit_status {
  FRIT_OK = 0,
  FRIT_NULL_ARGUMENT = 1,
  FRIT_MODEL_ERROR = 2,        // the graph or its file is invalid
  FRIT_FILE_NOT_FOUND = 3,     // no such model, graph or plugin
  FRIT_UNSUPPORTED_ERROR = 4,  // valid, but not implemented
  FRIT_INPUT_ERROR = 5,        // this call's arguments are wrong
  FRIT_RESOURCE_ERROR = 6,     // memory ran out, or a stated limit was reached
  FRIT_INTERNAL_ERROR = 7      // a bug in Frit
} frit_status;

/// The message of this thread's last failure, or "". The text lasts until the thread's next
/// failure.
FRIT_API const char* frit_last_error(void);

/// Frit's version, such as "0.2.0".
FRIT_API const char* frit_version(void);

/// Adds the operators of a shared library, for the rest of the process.
FRIT_API frit_status frit_load_plugin(const char* path);

// ---- Tensors ----

typedef enum frit_dtype {
  FRIT_NO_DTYPE = 0,
  FRIT_BOOL = 1,
  FRIT_INT8 = 2,
  FRIT_INT16 = 3,
  FRIT_INT32 = 4,
  FRIT_INT64 = 5,
  FRIT_UINT8 = 6,
  FRIT_UINT16 = 7,
  FRIT_UINT32 = 8,
  FRIT_UINT64 = 9,
  FRIT_FLOAT16 = 10,
  FRIT_BFLOAT16 = 11,
  FRIT_FLOAT32 = 12,
  FRIT_FLOAT64 = 13,
  // The narrow dtypes. Each element takes a byte, and lies in that byte's lowest bits.
  FRIT_FLOAT8_E4M3FN = 14,
  FRIT_FLOAT8_E4M3FNUZ = 15,
  FRIT_FLOAT8_E5M2 = 16,
  FRIT_FLOAT8_E5M2FNUZ = 17,
  FRIT_FLOAT8_E8M0FNU = 18,
  FRIT_FLOAT6_E2M3FN = 19,
  FRIT_FLOAT6_E3M2FN = 20,
  FRIT_FLOAT4_E2M1FN = 21,
  FRIT_INT4 = 22,
  FRIT_UINT4 = 23,
  FRIT_INT2 = 24,
  FRIT_UINT2 = 25,
  FRIT_STRING = 26  // see `frit_tensor_from_strings`
} frit_dtype;

typedef struct frit_integers {
  const int64_t* data;
  size_t count;
} frit_integers;

#ifndef __cplusplus
/// A list that lasts to the end of the enclosing block, such as `FRIT_INTEGERS(1, 2, 2, 1)`.
#define FRIT_INTEGERS(...)                         \
  ((frit_integers){(const int64_t[]){__VA_ARGS__}, \
                   sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})
/// The shape of a scalar.
#define FRIT_NO_INTEGERS ((frit_integers){NULL, 0})
#endif

/// What an operator is given: a tensor, which its maker destroys, or a value, which its graph owns.
/// Tensors and values are one type so that an operator can take either. Where only one of the two
/// kinds will do, passing the other kind is a FRIT_INPUT_ERROR.
typedef struct frit_operand frit_operand;
typedef frit_operand frit_tensor;
typedef frit_operand frit_value;

/// Creates a row-major tensor that owns its memory, with unspecified contents.
FRIT_API frit_status frit_tensor_create(frit_dtype dtype, frit_integers shape,
                                        frit_tensor** tensor);
/// Creates a row-major view of the caller's memory. `data` may be null if there are no elements.
FRIT_API frit_status frit_tensor_view(frit_dtype dtype, frit_integers shape, void* data,
                                      frit_tensor** tensor);
/// Creates a view whose first element is `offset` elements from `data`. Strides count elements too.
FRIT_API frit_status frit_tensor_strided_view(frit_dtype dtype, frit_integers shape,
                                              frit_integers strides, int64_t offset, void* data,
                                              frit_tensor** tensor);
/// As `frit_tensor_create` and `frit_tensor_strided_view`, in the memory of a device: "cpu", "cuda"
/// or "cuda:N".
FRIT_API frit_status frit_tensor_create_on(const char* device, frit_dtype dtype,
                                           frit_integers shape, frit_tensor** tensor);
FRIT_API frit_status frit_tensor_view_on(const char* device, frit_dtype dtype, frit_integers shape,
                                         frit_integers strides, int64_t offset, void* data,
                                         frit_tensor** tensor);
/// Creates a tensor with copies of UTF-8 strings, one for each element in row-major order.
/// `lengths` counts their bytes, and may be null if a zero byte ends each string. No other function
/// creates a tensor of strings, since the elements in memory are opaque.
FRIT_API frit_status frit_tensor_from_strings(frit_integers shape, const char* const* strings,
                                              const size_t* lengths, frit_tensor** tensor);
/// Gives the `count` elements of a tensor of strings, which last as long as the tensor. A zero byte
/// follows each. `lengths` may be null.
FRIT_API frit_status frit_tensor_strings(const frit_tensor* tensor, const char** strings,
                                         size_t* lengths, size_t count);
/// Creates a bare number, which takes the dtype of the operands beside it. A bare number serves
/// only as an operand.
FRIT_API frit_status frit_tensor_from_integer(int64_t number, frit_tensor** tensor);
FRIT_API frit_status frit_tensor_from_real(double number, frit_tensor** tensor);
/// Destroys a tensor or a bare number. Does nothing to a graph's value, which the graph owns.
FRIT_API void frit_tensor_destroy(frit_tensor* tensor);

// The next four functions give zeros for null, for a bare number and for a graph's value.
FRIT_API frit_dtype frit_tensor_dtype(const frit_tensor* tensor);
FRIT_API frit_integers frit_tensor_shape(const frit_tensor* tensor);
FRIT_API frit_integers frit_tensor_strides(const frit_tensor* tensor);
/// The address of the element whose indices are all zero.
FRIT_API void* frit_tensor_data(const frit_tensor* tensor);
/// The number of the GPU that has the tensor's memory, or -1 for anything else.
FRIT_API int frit_tensor_cuda_index(const frit_tensor* tensor);

/// Copies the elements of `from` to `to`, and returns when the copy is done. The tensors have the
/// same dtype and shape, any strides and any devices, and share no memory.
FRIT_API frit_status frit_tensor_copy(const frit_tensor* from, frit_tensor* to);
/// Says that work on a `CUstream` uses a tensor that Frit allocated on a GPU, so that Frit reuses
/// the memory only after that work. Work on the legacy default stream, which is null, needs no such
/// call.
FRIT_API frit_status frit_tensor_record_stream(const frit_tensor* tensor, void* cuda_stream);
/// Gives back to the driver the memory that Frit keeps on a GPU for later calls.
FRIT_API frit_status frit_release_idle_memory(const char* device);

/// One size of a shape: the symbol `name` if `name` is not null, and otherwise the number `size`.
/// Frit sets `size` to -1 for any size that is unknown.
typedef struct frit_dimension {
  int64_t size;
  const char* name;
} frit_dimension;

/// What is known of a tensor before it exists. Frit owns the struct, and a later release may add
/// members at the end.
typedef struct frit_tensor_info {
  const char* name;
  frit_dtype dtype;
  int64_t rank;  // -1 if the rank is unknown
  const frit_dimension* shape;
} frit_tensor_info;

// ---- Attributes, tags and options ----

typedef struct frit_reals {
  const double* data;
  size_t count;
} frit_reals;

typedef struct frit_texts {
  const char* const* data;
  size_t count;
} frit_texts;

typedef enum frit_attribute_kind {
  FRIT_ATTRIBUTE_INTEGER = 1,
  FRIT_ATTRIBUTE_REAL = 2,
  FRIT_ATTRIBUTE_TEXT = 3,
  FRIT_ATTRIBUTE_DTYPE = 4,
  FRIT_ATTRIBUTE_INTEGERS = 5,
  FRIT_ATTRIBUTE_REALS = 6,
  FRIT_ATTRIBUTE_TEXTS = 7,
  FRIT_ATTRIBUTE_TENSOR = 8
} frit_attribute_kind;

/// A named setting. Options are lists of attributes too, so that a new option breaks no caller.
typedef struct frit_attribute {
  const char* name;
  frit_attribute_kind kind;
  union {
    int64_t integer;
    double real;
    const char* text;
    frit_dtype dtype;
    frit_integers integers;
    frit_reals reals;
    frit_texts texts;
    const frit_tensor* tensor;
  } as;
} frit_attribute;

// Defines a constructor for each kind of attribute: `frit_attribute_integer("bins", 64)`, and so
// on.
#define FRIT_MAKER(member, Type, KIND)                                                 \
  static inline frit_attribute frit_attribute_##member(const char* name, Type value) { \
    frit_attribute attribute;                                                          \
    attribute.name = name;                                                             \
    attribute.kind = FRIT_ATTRIBUTE_##KIND;                                            \
    attribute.as.member = value;                                                       \
    return attribute;                                                                  \
  }
FRIT_MAKER(integer, int64_t, INTEGER)
FRIT_MAKER(real, double, REAL)
FRIT_MAKER(text, const char*, TEXT)
FRIT_MAKER(dtype, frit_dtype, DTYPE)
FRIT_MAKER(integers, frit_integers, INTEGERS)
FRIT_MAKER(reals, frit_reals, REALS)
FRIT_MAKER(texts, frit_texts, TEXTS)
FRIT_MAKER(tensor, const frit_tensor*, TENSOR)
#undef FRIT_MAKER

/// A call of any operator that has no body. The typed wrappers fill in this struct.
typedef struct frit_call {
  /// The operator's name as `frit ops` lists it, such as "Add" or "frit.Conv2D".
  const char* op;
  /// An optional operand may be null, or be left off the end.
  const frit_operand* const* operands;
  size_t operand_count;
  const frit_attribute* attributes;
  size_t attribute_count;
  /// In a graph, the option "name" names the node. In a single call, the option "threads" is the
  /// most threads that the call uses.
  const frit_attribute* options;
  size_t option_count;
} frit_call;

// ---- Models ----

/// A compiled model. Any number of threads may run the same model at once.
typedef struct frit_model frit_model;

typedef struct frit_named_tensor {
  const char* name;
  frit_tensor* tensor;
} frit_named_tensor;

/// Reads an ONNX model and compiles it. The options are the integers "threads", "max_variants",
/// "optimize", "seed", "memory_limit", "require_device", "skip_padding" and "flush_subnormals",
/// the list of texts "disable_passes", and the texts "cache_dir" and "device".
FRIT_API frit_status frit_model_load(const char* path, const frit_attribute* options,
                                     size_t option_count, frit_model** model);
FRIT_API frit_status frit_model_load_bytes(const void* bytes, size_t size,
                                           const frit_attribute* options, size_t option_count,
                                           frit_model** model);
FRIT_API void frit_model_destroy(frit_model* model);

// The next three functions give null for an index past the end. The descriptions that they give
// last as long as the model. A sequence, a map or an optional is listed as its parts, which are
// tensors: see `frit::ContainerInfo` in frit/model.h.
FRIT_API const frit_tensor_info* frit_model_input(const frit_model* model, size_t index);
FRIT_API const frit_tensor_info* frit_model_output(const frit_model* model, size_t index);
/// Describes an input that has a default. A call may replace the default by passing that input.
FRIT_API const frit_tensor_info* frit_model_overridable_initializer(const frit_model* model,
                                                                    size_t index);

/// Runs the model. Each entry of `outputs` names an output, and gets a new row-major tensor, which
/// outlives the model. Inputs are never written to. The outputs are on the model's GPU if any input
/// is there. The first call that names some set of outputs compiles the model for that set alone.
FRIT_API frit_status frit_model_run(const frit_model* model, const frit_named_tensor* inputs,
                                    size_t input_count, frit_named_tensor* outputs,
                                    size_t output_count);
/// As `frit_model_run`, with options. The only option is the real "timeout", in seconds.
FRIT_API frit_status frit_model_run_with(const frit_model* model, const frit_named_tensor* inputs,
                                         size_t input_count, frit_named_tensor* outputs,
                                         size_t output_count, const frit_attribute* options,
                                         size_t option_count);

/// Gives a report on the model's variants, its kernels and what did not fuse, for people to read.
FRIT_API frit_status frit_model_explain(const frit_model* model, char** text);
FRIT_API void frit_text_destroy(char* text);

// ---- Graphs ----

/// A graph under construction. The graph owns its values and nodes, and the descriptions, names and
/// tags that are read from them. Only one thread may use a graph at a time.
typedef struct frit_graph frit_graph;
typedef struct frit_node frit_node;

FRIT_API frit_status frit_graph_create(frit_graph** graph);
FRIT_API frit_status frit_graph_load(const char* path, frit_graph** graph);
FRIT_API frit_status frit_graph_save(const frit_graph* graph, const char* path);
/// Compiles the graph, with the same options as `frit_model_load`. The model does not need the
/// graph afterwards.
FRIT_API frit_status frit_graph_compile(const frit_graph* graph, const frit_attribute* options,
                                        size_t option_count, frit_model** model);
FRIT_API void frit_graph_destroy(frit_graph* graph);

/// Adds an input. A `rank` of -1 means that the rank is unknown.
FRIT_API frit_status frit_graph_input(frit_graph* graph, const char* name, frit_dtype dtype,
                                      const frit_dimension* shape, int64_t rank,
                                      frit_value** value);
/// Adds a constant, which holds a copy of the tensor's elements.
FRIT_API frit_status frit_graph_constant(frit_graph* graph, const frit_tensor* tensor,
                                         frit_value** value);
/// Adds a node with `result_count` results. Tensors among the operands are copied into constants.
/// `graph` may be null if some operand is a value.
FRIT_API frit_status frit_graph_call(frit_graph* graph, const frit_call* call, frit_value** results,
                                     size_t result_count);
FRIT_API frit_status frit_graph_output(frit_graph* graph, const char* name,
                                       const frit_operand* value);
FRIT_API frit_status frit_graph_find_node(frit_graph* graph, const char* name, frit_node** node);

/// Gives the value's inferred dtype and shape. The info's `name` is "", and a size's name may be a
/// formula.
FRIT_API frit_status frit_value_info(frit_value* value, const frit_tensor_info** info);
/// Gives the same value as an operand that has a layout, such as "NHWC". No element moves.
FRIT_API frit_status frit_value_with_layout(const frit_value* value, const char* layout,
                                            frit_value** result);
/// The value's layout, or "" if the value has no layout.
FRIT_API const char* frit_value_layout(const frit_value* value);
/// Gives the node that computes the value. An input or a constant has no such node, so asking for
/// its node is a FRIT_INPUT_ERROR.
FRIT_API frit_status frit_value_node(const frit_value* value, frit_node** node);

/// The node's name, or "" for a null node.
FRIT_API const char* frit_node_name(const frit_node* node);
FRIT_API frit_status frit_node_result(const frit_node* node, size_t index, frit_value** value);
/// Tags are the user's own attributes. Frit stores tags, and gives them no meaning.
FRIT_API frit_status frit_node_set_tag(frit_node* node, frit_attribute tag);
/// Gives null if the node has no such tag.
FRIT_API frit_status frit_node_tag(const frit_node* node, const char* name,
                                   const frit_attribute** tag);
/// Makes `node` wait for `earlier`, which must have been added before `node`. `earlier` then runs
/// whenever `node` runs.
FRIT_API frit_status frit_node_run_after(frit_node* node, const frit_node* earlier);

// ---- Control flow ----
// Each callback runs once, immediately, to add the nodes of a body, and sets each of its `results`.
// A callback may use values from outside the body, but the values that it makes exist only inside
// the body. If a callback returns a failure, the function that called it returns that failure.
// `context` is passed on to the callbacks, and may be null.

typedef frit_status (*frit_branch)(void* context, frit_value** results);
typedef frit_status (*frit_loop_part)(void* context, frit_value* const* values,
                                      frit_value** results);

/// Adds a two-way branch. A scalar `condition` is true when it is not zero, and any other tensor
/// when it has an element.
FRIT_API frit_status frit_cond(const frit_value* condition, frit_branch then, frit_branch otherwise,
                               void* context, frit_value** results, size_t result_count);
/// Adds a branch that `index` selects. An index that is negative or past the end picks the last
/// branch.
FRIT_API frit_status frit_case(const frit_value* index, const frit_branch* branches,
                               size_t branch_count, void* context, frit_value** results,
                               size_t result_count);
/// Adds a loop that replaces `values` by the body's results for as long as the condition's one
/// result is true. At least one of `values` must be a graph's value. `values` and `results` each
/// have `count` entries, and may be the same array.
FRIT_API frit_status frit_while_loop(frit_loop_part condition, frit_loop_part body, void* context,
                                     frit_operand* const* values, frit_value** results,
                                     size_t count);

// ---- Single calls ----

/// A stream runs its work in order.
typedef struct frit_stream frit_stream;
/// Compiled kernels, with one call's sizes and numbers. Any number of runs may go on at once, each
/// with a workspace of its own.
typedef struct frit_plan frit_plan;

/// Creates a stream with a thread of its own, for plans on any device.
FRIT_API frit_status frit_stream_create(frit_stream** stream);
/// Creates a stream that puts the work of plans for a GPU on the caller's `CUstream`, which is of
/// that GPU's primary context and outlives the stream. Null is the legacy default stream. A run
/// waits only if it has to read a tensor on the host, and then reports any error so far itself.
FRIT_API frit_status frit_stream_wrap(const char* device, void* cuda_stream, frit_stream** stream);
/// Waits for the work so far, and reports the first error since the last wait. A stream with a
/// thread skips the work after a failure until the next wait. A null stream has nothing to wait
/// for.
FRIT_API frit_status frit_stream_synchronize(frit_stream* stream);
/// Waits for the stream's work, and drops any errors of that work.
FRIT_API void frit_stream_destroy(frit_stream* stream);

/// Checks nulls, dtypes, values and shapes, in that order, and finds or compiles the kernels.
/// Planning writes no elements, and reads only the elements of operands that give sizes. All the
/// other tensors are on one device, where the workspace has to be too.
FRIT_API frit_status frit_plan_create(const frit_call* call, frit_tensor* const* results,
                                      size_t result_count, frit_plan** plan,
                                      size_t* workspace_bytes);
/// Runs on the tensors that were planned with. The workspace may be null if the plan needs no
/// workspace. With a null stream the call blocks. With a stream the call returns at once, and the
/// tensors' memory and the workspace must last until the stream has done the work.
FRIT_API frit_status frit_plan_run(const frit_plan* plan, void* workspace, size_t bytes,
                                   frit_stream* stream);
/// As `frit_plan_run`, but on other memory with the planned shapes and strides. `results` holds the
/// address of each result's first element. `operands` holds the address of each operand's first
/// element, up to the last operand that the plan was given. An operand's address is not used if the
/// operand has no elements or gives sizes.
FRIT_API frit_status frit_plan_run_at(const frit_plan* plan, void* const* operands,
                                      size_t operand_count, void* const* results,
                                      size_t result_count, void* workspace, size_t bytes,
                                      frit_stream* stream);
/// Destroys the plan. Runs of the plan that are already on a stream still take place.
FRIT_API void frit_plan_destroy(frit_plan* plan);

/// Plans and runs in one step, and gives new tensors. Also takes operators that cannot be planned.
FRIT_API frit_status frit_evaluate(const frit_call* call, frit_tensor** results,
                                   size_t result_count);
/// As `frit_evaluate`, but writes the results into the caller's tensors.
FRIT_API frit_status frit_evaluate_into(const frit_call* call, frit_tensor* const* results,
                                        size_t result_count);

// NOLINTEND(modernize-*,readability-identifier-naming)
#ifdef __cplusplus
}
#endif

#ifndef FRIT_NO_WRAPPERS
#include "frit/c_ops.h"
#endif

#endif  // FRIT_FRIT_H
