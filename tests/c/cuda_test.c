// Tensors, plans and models on a GPU, with the caller's own memory and stream.
#include <cuda.h>

#include "check.h"

static frit_tensor* on_gpu(frit_tensor* host) {
  frit_tensor* copy;
  OK(frit_tensor_create_on("cuda", frit_tensor_dtype(host), frit_tensor_shape(host), &copy));
  OK(frit_tensor_copy(host, copy));
  return copy;
}

static void a_plan_runs_on_the_callers_memory_and_stream(void) {
  float data[4] = {1, 2, 3, 4};
  CUdeviceptr memory, workspace;
  CUstream own;
  CHECK(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS);
  CHECK(cuMemAlloc(&memory, sizeof data) == CUDA_SUCCESS);
  CHECK(cuMemcpyHtoDAsync(memory, data, sizeof data, own) == CUDA_SUCCESS);
  frit_tensor *forwards, *backwards;
  OK(frit_tensor_view_on("cuda:0", FRIT_FLOAT32, FRIT_INTEGERS(4), FRIT_INTEGERS(1), 0,
                         (void*)(uintptr_t)memory, &forwards));
  OK(frit_tensor_view_on("cuda", FRIT_FLOAT32, FRIT_INTEGERS(4), FRIT_INTEGERS(-1), 3,
                         (void*)(uintptr_t)memory, &backwards));

  frit_axpy_attributes attributes = frit_axpy_defaults();
  attributes.alpha = 10;
  frit_plan* plan;
  frit_stream* stream;
  size_t bytes;
  OK(frit_axpy_plan(forwards, backwards, &attributes, forwards, &plan, &bytes));
  OK(frit_stream_wrap("cuda", own, &stream));
  FAILS(frit_plan_run(plan, data, bytes, stream), FRIT_INPUT_ERROR, "not in the memory of cuda:0");
  CHECK(cuMemAlloc(&workspace, bytes) == CUDA_SUCCESS);
  OK(frit_plan_run(plan, (void*)(uintptr_t)workspace, bytes, stream));
  frit_plan_destroy(plan);
  CHECK(cuMemcpyDtoHAsync(data, memory, sizeof data, own) == CUDA_SUCCESS);
  OK(frit_stream_synchronize(stream));
  CHECK(data[0] == 41 && data[1] == 32 && data[2] == 23 && data[3] == 14);

  OK(frit_tensor_record_stream(forwards, own));
  frit_stream_destroy(stream);
  frit_tensor_destroy(forwards);
  frit_tensor_destroy(backwards);
}

static void a_models_outputs_are_where_its_inputs_are(void) {
  frit_graph* graph;
  frit_value* negated;
  frit_model* model;
  OK(frit_graph_create(&graph));
  OK(frit_neg(vector_input(graph, "x"), NULL, &negated));
  OK(frit_graph_output(graph, "y", negated));
  frit_attribute options[] = {frit_attribute_text("device", "cuda:99"),
                              frit_attribute_integer("require_device", 0)};
  FAILS(frit_graph_compile(graph, options, 1, &model), FRIT_RESOURCE_ERROR, "no cuda:99");
  OK(frit_graph_compile(graph, options, 2, &model));
  frit_model_destroy(model);
  options[0] = frit_attribute_text("device", "cuda");
  OK(frit_graph_compile(graph, options, 1, &model));

  float data[2] = {1, 2};
  frit_tensor* host = view(FRIT_FLOAT32, FRIT_INTEGERS(2), data);
  frit_named_tensor x = {"x", host}, y = {"y", NULL};
  OK(frit_model_run(model, &x, 1, &y, 1));
  CHECK(frit_tensor_cuda_index(y.tensor) == -1 && ((float*)frit_tensor_data(y.tensor))[1] == -2);
  frit_tensor_destroy(y.tensor);
  x.tensor = on_gpu(host);
  OK(frit_model_run(model, &x, 1, &y, 1));
  CHECK(frit_tensor_cuda_index(y.tensor) == 0);
  OK(frit_tensor_copy(y.tensor, host));
  CHECK(data[0] == -1 && data[1] == -2);

  frit_tensor_destroy(x.tensor);
  frit_tensor_destroy(y.tensor);
  frit_tensor_destroy(host);
  frit_model_destroy(model);
  frit_graph_destroy(graph);
  OK(frit_release_idle_memory("cuda"));
}

static void a_device_needs_a_name_that_exists(void) {
  frit_tensor* tensor;
  frit_stream* stream;
  REFUSES_NULL(frit_tensor_create_on(NULL, FRIT_FLOAT32, FRIT_INTEGERS(1), &tensor));
  REFUSES_NULL(frit_stream_wrap(NULL, NULL, &stream));
  REFUSES_NULL(frit_tensor_copy(NULL, NULL));
  FAILS(frit_tensor_create_on("gpu", FRIT_FLOAT32, FRIT_INTEGERS(1), &tensor), FRIT_INPUT_ERROR,
        "no device 'gpu'");
}

int main(void) {
  CUcontext context;
  CHECK(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS);
  CHECK(cuCtxSetCurrent(context) == CUDA_SUCCESS);
  a_plan_runs_on_the_callers_memory_and_stream();
  a_models_outputs_are_where_its_inputs_are();
  a_device_needs_a_name_that_exists();
  return 0;
}
