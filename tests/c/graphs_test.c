// Building, saving, loading and running graphs.
#include "check.h"

static frit_value* apply(frit_status (*op)(const frit_operand*, const frit_operand*, frit_value**),
                         const frit_operand* value, double number) {
  frit_tensor* operand;
  frit_value* result;
  OK(frit_tensor_from_real(number, &operand));
  OK(op(value, operand, &result));
  frit_tensor_destroy(operand);
  return result;
}

static frit_status times(const frit_operand* a, const frit_operand* b, frit_value** result) {
  return frit_mul(a, b, NULL, result);
}

static frit_status below(const frit_operand* a, const frit_operand* b, frit_value** result) {
  return frit_less(a, b, NULL, result);
}

static frit_value* scalar_input(frit_graph* graph, const char* name, frit_dtype dtype) {
  frit_value* value;
  OK(frit_graph_input(graph, name, dtype, NULL, 0, &value));
  return value;
}

// The scalar output "y" for the scalar inputs "x" and "i".
static float y_for(const frit_model* model, float x, int32_t i) {
  const frit_named_tensor inputs[] = {{"x", view(FRIT_FLOAT32, FRIT_NO_INTEGERS, &x)},
                                      {"i", view(FRIT_INT32, FRIT_NO_INTEGERS, &i)}};
  frit_named_tensor y = {"y", NULL};
  OK(frit_model_run(model, inputs, 2, &y, 1));
  const float result = *(const float*)frit_tensor_data(y.tensor);
  frit_tensor_destroy(y.tensor);
  frit_tensor_destroy(inputs[0].tensor);
  frit_tensor_destroy(inputs[1].tensor);
  return result;
}

static frit_status doubled(void* x, frit_value** results) {
  results[0] = apply(times, x, 2);
  return FRIT_OK;
}

static frit_status negated(void* x, frit_value** results) { return frit_neg(x, NULL, results); }

static frit_status is_small(void* context, frit_value* const* values, frit_value** results) {
  results[0] = apply(below, values[0], *(const double*)context);
  return FRIT_OK;
}

static frit_status squared(void* context, frit_value* const* values, frit_value** results) {
  (void)context;
  return frit_mul(values[0], values[0], NULL, results);
}

static frit_status mistaken(void* x, frit_value** results) {
  return frit_logical_not(x, NULL, results);
}

static frit_status gives_up(void* x, frit_value** results) {
  results[0] = x;
  return FRIT_RESOURCE_ERROR;
}

static void branches_and_loops_come_from_callbacks(void) {
  frit_graph* graph;
  OK(frit_graph_create(&graph));
  frit_value* x = scalar_input(graph, "x", FRIT_FLOAT32);
  frit_value* i = scalar_input(graph, "i", FRIT_INT32);
  frit_value* y;
  FAILS(frit_cond(i, doubled, mistaken, x, &y, 1), FRIT_UNSUPPORTED_ERROR, "float32");
  FAILS(frit_cond(i, gives_up, doubled, x, &y, 1), FRIT_RESOURCE_ERROR, "a callback failed");
  CHECK(y == NULL);

  double limit = 100;
  OK(frit_while_loop(is_small, squared, &limit, &x, &x, 1));
  OK(frit_cond(i, doubled, negated, x, &y, 1));
  OK(frit_case(i, (frit_branch[]){doubled, doubled, negated}, 3, y, &y, 1));
  OK(frit_graph_output(graph, "y", y));
  frit_model* model;
  OK(frit_graph_compile(graph, NULL, 0, &model));
  frit_graph_destroy(graph);
  CHECK(y_for(model, 2, 0) == -256 * 2);
  CHECK(y_for(model, 11, 1) == 121 * 2 * 2);
  CHECK(y_for(model, 500, -1) == -500 * 2);
  frit_model_destroy(model);
}

static void a_value_knows_its_type_and_its_graph(void) {
  frit_graph *graph, *other;
  OK(frit_graph_create(&graph));
  OK(frit_graph_create(&other));
  frit_value* x = vector_input(graph, "x");
  frit_value *y, *parts[2];
  frit_cast_attributes cast = frit_cast_defaults();
  cast.to = FRIT_INT16;
  OK(frit_cast(x, &cast, &y));
  frit_tensor_destroy(y);
  const frit_tensor_info* info;
  OK(frit_value_info(y, &info));
  CHECK(info->dtype == FRIT_INT16 && info->rank == 1 && strcmp(info->shape[0].name, "n") == 0);

  frit_split_attributes split = frit_split_defaults();
  split.num_outputs = 2;
  OK(frit_split(x, &split, parts, 2));
  OK(frit_unique(x, NULL, &y, NULL, &parts[0], NULL));
  OK(frit_value_info(parts[0], &info));
  CHECK(info->dtype == FRIT_INT64);
  CHECK(frit_add(x, vector_input(other, "x"), NULL, &y) == FRIT_INPUT_ERROR);

  frit_tensor* tensor;
  frit_node* node;
  OK(frit_tensor_create(FRIT_FLOAT32, FRIT_INTEGERS(0), &tensor));
  FAILS(frit_relu(tensor, NULL, &y), FRIT_INPUT_ERROR, "graph's value");
  FAILS(frit_value_info(tensor, &info), FRIT_INPUT_ERROR, "graph's value");
  FAILS(frit_graph_constant(graph, x, &y), FRIT_INPUT_ERROR, "must be a tensor");
  FAILS(frit_value_node(x, &node), FRIT_INPUT_ERROR, "no node");
  frit_tensor_destroy(tensor);
  frit_graph_destroy(other);
  frit_graph_destroy(graph);
}

// A helper as a user might write it: a convolution that fixes its layouts and tags its node.
static frit_value* tagged_convolution(frit_graph* graph, frit_value* x, frit_value* filter) {
  OK(frit_value_with_layout(x, "NHWC", &x));
  OK(frit_value_with_layout(filter, "HWCN", &filter));
  const frit_operand* operands[] = {x, filter};
  const frit_attribute name = frit_attribute_text("name", "mine");
  const frit_call call = {"Conv2D", operands, 2, NULL, 0, &name, 1};
  frit_value* y;
  frit_node* node;
  OK(frit_graph_call(graph, &call, &y, 1));
  OK(frit_value_node(y, &node));
  OK(frit_node_set_tag(node, frit_attribute_integers("tile", FRIT_INTEGERS(4, 8))));
  OK(frit_node_set_tag(node, frit_attribute_texts("by", (frit_texts){(const char*[]){"me"}, 1})));
  return y;
}

static void save_convolution(const char* path) {
  frit_graph* graph;
  OK(frit_graph_create(&graph));
  const frit_dimension shape[] = {{.size = 1}, {.name = "h"}, {.size = -1}, {.size = 2}};
  frit_value *x, *filter, *first;
  OK(frit_graph_input(graph, "x", FRIT_FLOAT32, shape, 4, &x));
  float weights[] = {10, 1};
  frit_tensor* tensor = view(FRIT_FLOAT32, FRIT_INTEGERS(1, 1, 2, 1), weights);
  OK(frit_graph_constant(graph, tensor, &filter));
  frit_tensor_destroy(tensor);
  OK(frit_relu(x, NULL, &first));
  frit_value* y = tagged_convolution(graph, x, filter);
  CHECK(strcmp(frit_value_layout(y), "NHWC") == 0);

  frit_node *earlier, *later;
  OK(frit_value_node(first, &earlier));
  OK(frit_value_node(y, &later));
  CHECK(frit_node_run_after(earlier, later) != FRIT_OK);
  OK(frit_node_run_after(later, earlier));
  OK(frit_graph_output(graph, "y", y));
  OK(frit_graph_save(graph, path));
  frit_graph_destroy(graph);
}

static void tags_and_layouts_survive_saving(const char* path) {
  frit_graph* graph;
  frit_node* node;
  frit_value* y;
  const frit_attribute* tag;
  OK(frit_graph_load(path, &graph));
  FAILS(frit_graph_find_node(graph, "yours", &node), FRIT_INPUT_ERROR, "'yours'");
  OK(frit_graph_find_node(graph, "mine", &node));
  CHECK(strcmp(frit_node_name(node), "mine") == 0);
  OK(frit_node_tag(node, "tile", &tag));
  CHECK(tag->kind == FRIT_ATTRIBUTE_INTEGERS && tag->as.integers.data[1] == 8);
  OK(frit_node_tag(node, "by", &tag));
  CHECK(tag->kind == FRIT_ATTRIBUTE_TEXTS && strcmp(tag->as.texts.data[0], "me") == 0);
  OK(frit_node_tag(node, "colour", &tag));
  CHECK(tag == NULL);
  FAILS(frit_node_result(node, 1, &y), FRIT_INPUT_ERROR, "no result 1");
  OK(frit_node_result(node, 0, &y));
  CHECK(strcmp(frit_value_layout(y), "NHWC") == 0);
  frit_graph_destroy(graph);
}

static frit_model* load_as_bytes(const char* path) {
  static char contents[4096];
  FILE* file = fopen(path, "rb");
  const size_t size = fread(contents, 1, sizeof contents, file);
  fclose(file);
  const frit_attribute options[] = {
      frit_attribute_integer("threads", 1), frit_attribute_integer("seed", 5),
      frit_attribute_texts("disable_passes", (frit_texts){(const char*[]){"fold-constants"}, 1})};
  frit_model* model;
  OK(frit_model_load_bytes(contents, size, options, 3, &model));
  return model;
}

static void a_model_describes_itself_and_runs(frit_model* model) {
  const frit_tensor_info* x = frit_model_input(model, 0);
  CHECK(strcmp(x->name, "x") == 0 && x->dtype == FRIT_FLOAT32 && x->rank == 4);
  CHECK(strcmp(x->shape[1].name, "h") == 0 && x->shape[2].size == -1 && x->shape[3].size == 2);
  CHECK(strcmp(frit_model_output(model, 0)->name, "y") == 0);
  CHECK(frit_model_input(model, 1) == NULL && frit_model_output(model, 1) == NULL);
  char* text;
  OK(frit_model_explain(model, &text));
  CHECK(strstr(text, "mine") != NULL);
  frit_text_destroy(text);

  float data[] = {1, 2, 3, 4};
  const frit_named_tensor input = {"x", view(FRIT_FLOAT32, FRIT_INTEGERS(1, 2, 1, 2), data)};
  frit_named_tensor output = {"z", input.tensor};
  FAILS(frit_model_run(model, &input, 1, &output, 1), FRIT_INPUT_ERROR, "'z'");
  CHECK(output.tensor == NULL);
  REFUSES_NULL(frit_model_run(model, &(frit_named_tensor){"x", NULL}, 1, &output, 1));
  output.name = "y";
  FAILS(frit_model_run(model, NULL, 0, &output, 1), FRIT_INPUT_ERROR, "'x'");
  frit_attribute timeout = frit_attribute_real("timeout", -1);
  FAILS(frit_model_run_with(model, &input, 1, &output, 1, &timeout, 1), FRIT_INPUT_ERROR,
        "timeout");
  timeout = frit_attribute_real("timeout", 1000);
  OK(frit_model_run_with(model, &input, 1, &output, 1, &timeout, 1));
  frit_model_destroy(model);
  const float* y = frit_tensor_data(output.tensor);
  CHECK(y[0] == 12 && y[1] == 34);
  frit_tensor_destroy(output.tensor);
  frit_tensor_destroy(input.tensor);
}

static void a_call_may_replace_a_default(void) {
  // In ONNX's text: (float x, float s) => (float y) <float s = {2}> { y = Mul(x, s) }
  static const char file[] =
      "\x08\x09\x3a\x49\x0a\x10\x0a\x01\x78\x0a\x01\x73\x12\x01\x79\x22\x03\x4d\x75\x6c\x3a\x00"
      "\x12\x01\x67\x2a\x0b\x10\x01\x22\x04\x00\x00\x00\x40\x42\x01\x73\x5a\x0b\x0a\x01\x78\x12"
      "\x06\x0a\x04\x08\x01\x12\x00\x5a\x0b\x0a\x01\x73\x12\x06\x0a\x04\x08\x01\x12\x00\x62\x0b"
      "\x0a\x01\x79\x12\x06\x0a\x04\x08\x01\x12\x00\x42\x04\x0a\x00\x10\x14";
  frit_model* model;
  OK(frit_model_load_bytes(file, sizeof file - 1, NULL, 0, &model));
  CHECK(strcmp(frit_model_input(model, 0)->name, "x") == 0 && frit_model_input(model, 1) == NULL);
  CHECK(strcmp(frit_model_overridable_initializer(model, 0)->name, "s") == 0);
  CHECK(frit_model_overridable_initializer(model, 1) == NULL);

  float x = 10, s = 5;
  const frit_integers scalar = {NULL, 0};
  const frit_named_tensor inputs[] = {{"x", view(FRIT_FLOAT32, scalar, &x)},
                                      {"s", view(FRIT_FLOAT32, scalar, &s)}};
  for (size_t count = 1; count <= 2; ++count) {
    frit_named_tensor y = {"y", NULL};
    OK(frit_model_run(model, inputs, count, &y, 1));
    CHECK(*(const float*)frit_tensor_data(y.tensor) == (count == 1 ? 20 : 50));
    frit_tensor_destroy(y.tensor);
  }
  frit_tensor_destroy(inputs[0].tensor);
  frit_tensor_destroy(inputs[1].tensor);
  frit_model_destroy(model);
}

int main(void) {
  a_call_may_replace_a_default();
  branches_and_loops_come_from_callbacks();
  a_value_knows_its_type_and_its_graph();

  const char* path = "graphs_test.onnx";
  save_convolution(path);
  tags_and_layouts_survive_saving(path);
  frit_model* model;
  OK(frit_model_load(path, NULL, 0, &model));
  a_model_describes_itself_and_runs(model);
  a_model_describes_itself_and_runs(load_as_bytes(path));
  CHECK(remove(path) == 0);
  return 0;
}
