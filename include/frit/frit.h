// Frit's C interface (C99): tensors, models, graphs, and single calls in two phases. It ends by
// including a typed wrapper for each operator, unless FRIT_NO_WRAPPERS is defined.
//
// - A pointer may be null only where that is said, or where its count is 0. Nulls are checked
//   before anything else.
// - A call that fails sets the handles that it would have given to null, and changes nothing else.
// - Each `destroy` function takes null. No argument has to outlive its call, but for a tensor's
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

/// The message of this thread's last failure, or "". It lasts until the thread's next failure.
FRIT_API const char* frit_last_error(void);

/// Such as "0.1.0".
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
  FRIT_FLOAT64 = 13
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
/// They are one type so that an operator can take either. Where only one will do, the other is a
/// FRIT_INPUT_ERROR.
typedef struct frit_operand frit_operand;
typedef frit_operand frit_tensor;
typedef frit_operand frit_value;

/// A row-major tensor that owns its memory, with unspecified contents.
FRIT_API frit_status frit_tensor_create(frit_dtype dtype, frit_integers shape,
                                        frit_tensor** tensor);
/// A row-major view of the caller's memory. `data` may be null if there are no elements.
FRIT_API frit_status frit_tensor_view(frit_dtype dtype, frit_integers shape, void* data,
                                      frit_tensor** tensor);
/// A view whose first element is `offset` elements from `data`. Strides count elements too.
FRIT_API frit_status frit_tensor_strided_view(frit_dtype dtype, frit_integers shape,
                                              frit_integers strides, int64_t offset, void* data,
                                              frit_tensor** tensor);
/// A bare number, which takes the dtype of the operands beside it. It serves only as an operand.
FRIT_API frit_status frit_tensor_from_integer(int64_t number, frit_tensor** tensor);
FRIT_API frit_status frit_tensor_from_real(double number, frit_tensor** tensor);
/// It leaves a graph's value alone.
FRIT_API void frit_tensor_destroy(frit_tensor* tensor);

// These give zeros for null, for a bare number and for a value.
FRIT_API frit_dtype frit_tensor_dtype(const frit_tensor* tensor);
FRIT_API frit_integers frit_tensor_shape(const frit_tensor* tensor);
FRIT_API frit_integers frit_tensor_strides(const frit_tensor* tensor);
/// The address of the element whose indices are all zero.
FRIT_API void* frit_tensor_data(const frit_tensor* tensor);

/// A size is known by its name if that is not null, and otherwise by its number. Frit gives -1 as
/// the number of any that is unknown.
typedef struct frit_dimension {
  int64_t size;
  const char* name;
} frit_dimension;

/// What is known of a tensor before it exists. Frit owns it, and may add members at its end.
typedef struct frit_tensor_info {
  const char* name;
  frit_dtype dtype;
  int64_t rank;  // -1 if it is unknown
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

/// A named setting. Options are lists of these too, so that a new one breaks no caller.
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

// One maker for each kind: `frit_attribute_integer("bins", 64)`, and so on.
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

/// A call of any operator that has no body. The typed wrappers fill one in.
typedef struct frit_call {
  /// As `frit ops` lists it, such as "Add" or "frit.Conv2D".
  const char* op;
  /// An optional operand may be null, or be left off the end.
  const frit_operand* const* operands;
  size_t operand_count;
  const frit_attribute* attributes;
  size_t attribute_count;
  /// In a graph, the node's "name". In a single call, the most "threads" that it uses.
  const frit_attribute* options;
  size_t option_count;
} frit_call;

// ---- Models ----

/// Any number of threads may run one at once.
typedef struct frit_model frit_model;

typedef struct frit_named_tensor {
  const char* name;
  frit_tensor* tensor;
} frit_named_tensor;

/// Reads an ONNX model and compiles it. The options are the integers "threads", "max_variants",
/// "optimize", "seed" and "memory_limit", the texts "disable_passes", and the text
/// "cache_dir".
FRIT_API frit_status frit_model_load(const char* path, const frit_attribute* options,
                                     size_t option_count, frit_model** model);
FRIT_API frit_status frit_model_load_bytes(const void* bytes, size_t size,
                                           const frit_attribute* options, size_t option_count,
                                           frit_model** model);
FRIT_API void frit_model_destroy(frit_model* model);

// These give null past the last one. What they give lasts as long as the model.
FRIT_API const frit_tensor_info* frit_model_input(const frit_model* model, size_t index);
FRIT_API const frit_tensor_info* frit_model_output(const frit_model* model, size_t index);
/// An input that has a default. A call may replace it by listing it among its inputs.
FRIT_API const frit_tensor_info* frit_model_overridable_initializer(const frit_model* model,
                                                                    size_t index);

/// Sets the tensor of each output that is named to a new, row-major one, which outlives the model.
/// Inputs are never written to.
FRIT_API frit_status frit_model_run(const frit_model* model, const frit_named_tensor* inputs,
                                    size_t input_count, frit_named_tensor* outputs,
                                    size_t output_count);
/// The same with options: the real "timeout", in seconds.
FRIT_API frit_status frit_model_run_with(const frit_model* model, const frit_named_tensor* inputs,
                                         size_t input_count, frit_named_tensor* outputs,
                                         size_t output_count, const frit_attribute* options,
                                         size_t option_count);

/// Variants, kernels and what did not fuse, for people to read.
FRIT_API frit_status frit_model_explain(const frit_model* model, char** text);
FRIT_API void frit_text_destroy(char* text);

// ---- Graphs ----

/// It owns its values and nodes, and whatever they give. One thread may use it at a time.
typedef struct frit_graph frit_graph;
typedef struct frit_node frit_node;

FRIT_API frit_status frit_graph_create(frit_graph** graph);
FRIT_API frit_status frit_graph_load(const char* path, frit_graph** graph);
FRIT_API frit_status frit_graph_save(const frit_graph* graph, const char* path);
/// The options are those of `frit_model_load`. The model does not need the graph afterwards.
FRIT_API frit_status frit_graph_compile(const frit_graph* graph, const frit_attribute* options,
                                        size_t option_count, frit_model** model);
FRIT_API void frit_graph_destroy(frit_graph* graph);

/// A rank of -1 is unknown.
FRIT_API frit_status frit_graph_input(frit_graph* graph, const char* name, frit_dtype dtype,
                                      const frit_dimension* shape, int64_t rank,
                                      frit_value** value);
/// Copies the elements.
FRIT_API frit_status frit_graph_constant(frit_graph* graph, const frit_tensor* tensor,
                                         frit_value** value);
/// Adds a node with so many results. Tensors among the operands are copied into constants. `graph`
/// may be null if some operand is a value.
FRIT_API frit_status frit_graph_call(frit_graph* graph, const frit_call* call, frit_value** results,
                                     size_t result_count);
FRIT_API frit_status frit_graph_output(frit_graph* graph, const char* name,
                                       const frit_operand* value);
FRIT_API frit_status frit_graph_find_node(frit_graph* graph, const char* name, frit_node** node);

/// Its inferred dtype and shape. The name is "", and a size's name may be a formula.
FRIT_API frit_status frit_value_info(frit_value* value, const frit_tensor_info** info);
/// The same value as an operand that has a layout, such as "NHWC". No element moves.
FRIT_API frit_status frit_value_with_layout(const frit_value* value, const char* layout,
                                            frit_value** result);
/// "" if it has none.
FRIT_API const char* frit_value_layout(const frit_value* value);
/// The node that computes it. An input or a constant has none, which is a FRIT_INPUT_ERROR.
FRIT_API frit_status frit_value_node(const frit_value* value, frit_node** node);

/// "" for null.
FRIT_API const char* frit_node_name(const frit_node* node);
FRIT_API frit_status frit_node_result(const frit_node* node, size_t index, frit_value** value);
/// Tags are the user's own attributes. Frit only keeps them.
FRIT_API frit_status frit_node_set_tag(frit_node* node, frit_attribute tag);
/// Gives null if the node has no such tag.
FRIT_API frit_status frit_node_tag(const frit_node* node, const char* name,
                                   const frit_attribute** tag);
/// Makes a node wait for one that was added before it. That one then runs whenever this does.
FRIT_API frit_status frit_node_run_after(frit_node* node, const frit_node* earlier);

// ---- Control flow ----
// Each callback runs once, at once, to add the nodes of a body, and sets each of its `results`. It
// may use values from outside, but those that it makes exist only inside. If it returns a failure,
// so does the call. `context` is passed on, and may be null.

typedef frit_status (*frit_branch)(void* context, frit_value** results);
typedef frit_status (*frit_loop_part)(void* context, frit_value* const* values,
                                      frit_value** results);

/// A scalar is true when it is not zero, and any other tensor when it has an element.
FRIT_API frit_status frit_cond(const frit_value* condition, frit_branch then, frit_branch otherwise,
                               void* context, frit_value** results, size_t result_count);
/// An index that is negative or past the end picks the last branch.
FRIT_API frit_status frit_case(const frit_value* index, const frit_branch* branches,
                               size_t branch_count, void* context, frit_value** results,
                               size_t result_count);
/// Replaces the values by the body's for as long as the condition's one result is true. At least
/// one of them is a graph's value. There are as many results, which may take their place.
FRIT_API frit_status frit_while_loop(frit_loop_part condition, frit_loop_part body, void* context,
                                     frit_operand* const* values, frit_value** results,
                                     size_t count);

// ---- Single calls ----

/// It runs its work in order, on a thread of its own.
typedef struct frit_stream frit_stream;
/// Compiled kernels, with one call's sizes and numbers. Any number of runs may go on at once, each
/// with a workspace of its own.
typedef struct frit_plan frit_plan;

FRIT_API frit_status frit_stream_create(frit_stream** stream);
/// Waits for the work so far, and reports the first error since the last wait. The work after a
/// failure is skipped until then. A null stream has nothing to wait for.
FRIT_API frit_status frit_stream_synchronize(frit_stream* stream);
/// Waits for the work, and drops its errors.
FRIT_API void frit_stream_destroy(frit_stream* stream);

/// Checks nulls, dtypes, values and shapes, in that order, and finds or compiles the kernels. It
/// reads no elements, but for those of operands that give sizes, and writes none.
FRIT_API frit_status frit_plan_create(const frit_call* call, frit_tensor* const* results,
                                      size_t result_count, frit_plan** plan,
                                      size_t* workspace_bytes);
/// Runs on the tensors that were planned with. The workspace may be null if none is needed. With a
/// null stream the call blocks. Otherwise it returns at once, and the tensors' memory and the
/// workspace must last until the stream has done the work.
FRIT_API frit_status frit_plan_run(const frit_plan* plan, void* workspace, size_t bytes,
                                   frit_stream* stream);
/// The same on other memory with the planned shapes and strides: the address of the first element
/// of each result, and of each operand up to the last that was given. That of an operand that has
/// no elements, or that gives sizes, is not used.
FRIT_API frit_status frit_plan_run_at(const frit_plan* plan, void* const* operands,
                                      size_t operand_count, void* const* results,
                                      size_t result_count, void* workspace, size_t bytes,
                                      frit_stream* stream);
/// Work that is already on a stream still runs.
FRIT_API void frit_plan_destroy(frit_plan* plan);

/// Plans and runs at once, and gives new tensors. It also takes operators that cannot plan.
FRIT_API frit_status frit_evaluate(const frit_call* call, frit_tensor** results,
                                   size_t result_count);
/// The same into the caller's tensors.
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
