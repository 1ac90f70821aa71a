// Statuses, messages and null arguments.
#include <pthread.h>

#include "check.h"

static frit_status no_results(void* context, frit_value** results) {
  (void)context;
  (void)results;
  return FRIT_OK;
}

static frit_status same(void* context, frit_value* const* values, frit_value** results) {
  (void)context;
  results[0] = values[0];
  return FRIT_OK;
}

static void null_is_destroyed_and_read_as_nothing(void) {
  frit_tensor_destroy(NULL);
  frit_model_destroy(NULL);
  frit_graph_destroy(NULL);
  frit_stream_destroy(NULL);
  frit_plan_destroy(NULL);
  frit_text_destroy(NULL);
  CHECK(frit_tensor_dtype(NULL) == FRIT_NO_DTYPE && frit_tensor_data(NULL) == NULL);
  CHECK(frit_tensor_shape(NULL).count == 0 && frit_tensor_strides(NULL).count == 0);
  CHECK(frit_model_input(NULL, 0) == NULL && frit_model_output(NULL, 0) == NULL);
  CHECK(*frit_value_layout(NULL) == 0 && *frit_node_name(NULL) == 0);
  OK(frit_stream_synchronize(NULL));
  CHECK(*frit_last_error() == 0);
}

static void wrong_tensors(void) {
  float data;
  frit_tensor* tensor = (frit_tensor*)&data;
  const frit_integers one = FRIT_INTEGERS(1), missing = {NULL, 1};
  REFUSES_NULL(frit_tensor_create(FRIT_NO_DTYPE, missing, &tensor));
  CHECK(tensor == NULL);
  REFUSES_NULL(frit_tensor_create(FRIT_NO_DTYPE, one, NULL));
  REFUSES_NULL(frit_tensor_view(FRIT_NO_DTYPE, one, NULL, &tensor));
  REFUSES_NULL(frit_tensor_strided_view(FRIT_INT8, one, missing, 0, &data, &tensor));
  REFUSES_NULL(frit_tensor_from_integer(1, NULL));
  REFUSES_NULL(frit_tensor_from_real(1, NULL));

  FAILS(frit_tensor_create((frit_dtype)(FRIT_STRING + 1), one, &tensor), FRIT_INPUT_ERROR,
        "no dtype");
  FAILS(frit_tensor_create(FRIT_INT8, FRIT_INTEGERS(-1), &tensor), FRIT_INPUT_ERROR, "[-1]");
  FAILS(frit_tensor_strided_view(FRIT_INT8, one, FRIT_NO_INTEGERS, 0, &data, &tensor),
        FRIT_INPUT_ERROR, "strides");
  FAILS(frit_tensor_strided_view(FRIT_INT32, one, one, INT64_MAX, &data, &tensor), FRIT_INPUT_ERROR,
        "offset");
  CHECK(frit_tensor_create(FRIT_INT8, FRIT_INTEGERS(INT64_MAX, 2), &tensor) == FRIT_RESOURCE_ERROR);
  OK(frit_tensor_view(FRIT_INT8, FRIT_INTEGERS(2, 0), NULL, &tensor));
  frit_tensor_destroy(tensor);
}

static void wrong_files_and_options(void) {
  frit_model* model;
  frit_graph* graph;
  FAILS(frit_model_load("no/such.onnx", NULL, 0, &model), FRIT_FILE_NOT_FOUND, "no/such.onnx");
  FAILS(frit_graph_load("no/such.onnx", &graph), FRIT_FILE_NOT_FOUND, "no/such.onnx");
  FAILS(frit_load_plugin("no/such.so"), FRIT_FILE_NOT_FOUND, "no/such.so");
  CHECK(frit_model_load_bytes("\xff\xff", 2, NULL, 0, &model) == FRIT_MODEL_ERROR);

  const struct {
    frit_attribute option;
    frit_status status;
    const char* words;
  } cases[] = {
      {frit_attribute_integer("treads", 1), FRIT_INPUT_ERROR, "only threads, max_variants"},
      {frit_attribute_real("threads", 1), FRIT_INPUT_ERROR, "must be an integer"},
      {frit_attribute_integer("threads", INT64_MAX), FRIT_INPUT_ERROR, "cannot be"},
      {frit_attribute_real("memory_limit", 1), FRIT_INPUT_ERROR, "must be an integer"},
      {frit_attribute_real("skip_padding", 1), FRIT_INPUT_ERROR, "must be an integer"},
      {{.name = "threads"}, FRIT_INPUT_ERROR, "kind 0"},
      {frit_attribute_integer(NULL, 1), FRIT_NULL_ARGUMENT, "name"},
      {frit_attribute_text("a", NULL), FRIT_NULL_ARGUMENT, "'a'"},
      {frit_attribute_tensor("b", NULL), FRIT_NULL_ARGUMENT, "'b'"},
      {frit_attribute_integers("c", (frit_integers){NULL, 1}), FRIT_NULL_ARGUMENT, "'c'"},
      {frit_attribute_reals("d", (frit_reals){NULL, 1}), FRIT_NULL_ARGUMENT, "'d'"},
      {frit_attribute_texts("e", (frit_texts){(const char*[]){NULL}, 1}), FRIT_NULL_ARGUMENT,
       "'e'"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    FAILS(frit_model_load("no/such.onnx", &cases[i].option, 1, &model), cases[i].status,
          cases[i].words);
  }
  const frit_attribute twice[] = {cases[0].option, cases[0].option};
  FAILS(frit_model_load("no/such.onnx", twice, 2, &model), FRIT_INPUT_ERROR, "twice");
}

static void nulls_of_models_and_calls(void) {
  frit_model* model;
  frit_tensor* tensor;
  char* text;
  REFUSES_NULL(frit_load_plugin(NULL));
  REFUSES_NULL(frit_model_load(NULL, NULL, 0, &model));
  REFUSES_NULL(frit_model_load("no/such.onnx", NULL, 1, &model));
  REFUSES_NULL(frit_model_load("no/such.onnx", NULL, 0, NULL));
  REFUSES_NULL(frit_model_load_bytes(NULL, 1, NULL, 0, &model));
  REFUSES_NULL(frit_model_run(NULL, NULL, 0, NULL, 0));
  REFUSES_NULL(frit_model_explain(NULL, &text));
  REFUSES_NULL(frit_stream_create(NULL));
  REFUSES_NULL(frit_plan_run(NULL, NULL, 0, NULL));
  REFUSES_NULL(frit_plan_run_at(NULL, NULL, 0, NULL, 0, NULL, 0, NULL));
  REFUSES_NULL(frit_evaluate(NULL, &tensor, 1));
  REFUSES_NULL(frit_evaluate(&(frit_call){.op = NULL}, &tensor, 1));

  frit_call call = {.op = "Frobnicate"};
  FAILS(frit_evaluate(&call, &tensor, 1), FRIT_UNSUPPORTED_ERROR, "Frobnicate");
  REFUSES_NULL(frit_evaluate(&call, NULL, 1));
  REFUSES_NULL(frit_evaluate_into(&call, &tensor, 1));
  call.operand_count = 1;
  REFUSES_NULL(frit_evaluate(&call, &tensor, 1));
}

static void nulls_of_graphs(void) {
  frit_graph* graph;
  frit_model* model;
  frit_value* y;
  frit_node *node, *other;
  const frit_tensor_info* info;
  const frit_attribute* tag;
  REFUSES_NULL(frit_graph_create(NULL));
  REFUSES_NULL(frit_graph_load(NULL, &graph));
  OK(frit_graph_create(&graph));
  frit_value* x = vector_input(graph, "x");
  OK(frit_relu(x, NULL, &y));
  OK(frit_value_node(y, &node));

  REFUSES_NULL(frit_graph_save(NULL, "model.onnx"));
  REFUSES_NULL(frit_graph_save(graph, NULL));
  REFUSES_NULL(frit_graph_compile(NULL, NULL, 0, &model));
  REFUSES_NULL(frit_graph_compile(graph, NULL, 0, NULL));
  REFUSES_NULL(frit_graph_input(NULL, "a", FRIT_INT8, NULL, 0, &y));
  REFUSES_NULL(frit_graph_input(graph, NULL, FRIT_INT8, NULL, 0, &y));
  REFUSES_NULL(frit_graph_input(graph, "a", FRIT_NO_DTYPE, NULL, 1, &y));
  REFUSES_NULL(frit_graph_constant(graph, NULL, &y));
  REFUSES_NULL(frit_graph_call(graph, NULL, &y, 1));
  REFUSES_NULL(frit_graph_output(NULL, "y", x));
  REFUSES_NULL(frit_graph_output(graph, NULL, x));
  REFUSES_NULL(frit_graph_output(graph, "y", NULL));
  REFUSES_NULL(frit_graph_find_node(graph, NULL, &other));
  REFUSES_NULL(frit_add(x, NULL, NULL, &y));
  REFUSES_NULL(frit_relu(x, NULL, NULL));
  REFUSES_NULL(frit_dropout(x, NULL, NULL, &y));
  REFUSES_NULL(frit_value_info(NULL, &info));
  REFUSES_NULL(frit_value_with_layout(x, NULL, &y));
  REFUSES_NULL(frit_value_node(NULL, &other));
  REFUSES_NULL(frit_node_result(NULL, 0, &y));
  REFUSES_NULL(frit_node_set_tag(NULL, frit_attribute_integer("a", 1)));
  REFUSES_NULL(frit_node_tag(node, NULL, &tag));
  REFUSES_NULL(frit_node_run_after(node, NULL));
  REFUSES_NULL(frit_cond(NULL, no_results, no_results, NULL, &y, 1));
  REFUSES_NULL(frit_cond(x, no_results, NULL, NULL, &y, 1));
  FAILS(frit_cond(x, no_results, no_results, NULL, &y, 1), FRIT_NULL_ARGUMENT, "callback");
  REFUSES_NULL(frit_case(x, (frit_branch[]){no_results, NULL}, 2, NULL, &y, 1));
  REFUSES_NULL(frit_while_loop(NULL, same, NULL, &x, &y, 1));
  REFUSES_NULL(frit_while_loop(same, same, NULL, NULL, &y, 1));
  frit_graph_destroy(graph);
}

static void* fail_on_another_thread(void* unused) {
  CHECK(*frit_last_error() == 0);
  FAILS(frit_load_plugin(NULL), FRIT_NULL_ARGUMENT, "plugin");
  return unused;
}

static void each_thread_has_its_own_message(void) {
  FAILS(frit_graph_save(NULL, "model.onnx"), FRIT_NULL_ARGUMENT, "graph");
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, fail_on_another_thread, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  CHECK(strcmp(frit_last_error(), "the graph is null") == 0);
}

int main(void) {
  null_is_destroyed_and_read_as_nothing();
  wrong_tensors();
  wrong_files_and_options();
  nulls_of_models_and_calls();
  nulls_of_graphs();
  each_thread_has_its_own_message();
  return 0;
}
