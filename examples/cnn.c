// Builds a small convolutional network in C, compiles it once, and runs it on images of two sizes.
// Given a path, it also saves the network there as ONNX.
#include <frit/frit.h>
#include <stdlib.h>

enum { kChannels = 3, kFilters = 8, kClasses = 4 };

static void check(frit_status status) {
  if (status == FRIT_OK) return;
  fprintf(stderr, "%s\n", frit_last_error());
  exit(1);
}

// Repeatable numbers in [-1, 1], in the place of trained weights and real images.
static frit_tensor* made_up(frit_integers shape) {
  frit_tensor* tensor;
  check(frit_tensor_create(FRIT_FLOAT32, shape, &tensor));
  int64_t count = 1;
  for (size_t axis = 0; axis < shape.count; ++axis) count *= shape.data[axis];
  float* elements = frit_tensor_data(tensor);
  for (int64_t i = 0; i < count; ++i) elements[i] = (float)((i * i + 3 * i) % 17 - 8) / 8;
  return tensor;
}

static frit_value* weights(frit_graph* graph, frit_integers shape) {
  frit_tensor* tensor = made_up(shape);
  frit_value* constant;
  check(frit_graph_constant(graph, tensor, &constant));
  frit_tensor_destroy(tensor);
  return constant;
}

// The graph owns the values, so none of them is destroyed.
static void add_network(frit_graph* graph) {
  const frit_dimension shape[] = {
      {.name = "batch"}, {.size = kChannels}, {.name = "height"}, {.name = "width"}};
  frit_value* x;
  check(frit_graph_input(graph, "images", FRIT_FLOAT32, shape, 4, &x));

  frit_conv2d_attributes convolution = frit_conv2d_defaults();
  convolution.bias = weights(graph, FRIT_INTEGERS(kFilters));
  convolution.pads = FRIT_INTEGERS(1, 1, 1, 1);
  check(frit_conv2d(x, weights(graph, FRIT_INTEGERS(kFilters, kChannels, 3, 3)), &convolution, &x));
  check(frit_relu(x, NULL, &x));

  frit_max_pool_attributes pool = frit_max_pool_defaults();
  pool.kernel_shape = FRIT_INTEGERS(2, 2);
  pool.strides = FRIT_INTEGERS(2, 2);
  check(frit_max_pool(x, &pool, &x, NULL));

  check(frit_global_average_pool(x, NULL, &x));
  check(frit_flatten(x, NULL, &x));
  check(frit_matmul(x, weights(graph, FRIT_INTEGERS(kFilters, kClasses)), NULL, &x));
  check(frit_graph_output(graph, "scores", x));
}

static void classify(const frit_model* model, int64_t batch, int64_t side) {
  const frit_named_tensor images = {"images", made_up(FRIT_INTEGERS(batch, kChannels, side, side))};
  frit_named_tensor scores = {"scores", NULL};
  check(frit_model_run(model, &images, 1, &scores, 1));
  const float* elements = frit_tensor_data(scores.tensor);
  for (int64_t i = 0; i < batch * kClasses; ++i) {
    printf("%.6f%c", elements[i], (i + 1) % kClasses == 0 ? '\n' : ' ');
  }
  frit_tensor_destroy(scores.tensor);
  frit_tensor_destroy(images.tensor);
}

int main(int count, char** words) {
  frit_graph* graph;
  check(frit_graph_create(&graph));
  add_network(graph);
  if (count > 1) check(frit_graph_save(graph, words[1]));

  frit_model* model;
  check(frit_graph_compile(graph, NULL, 0, &model));
  frit_graph_destroy(graph);
  classify(model, 1, 8);
  classify(model, 2, 13);
  frit_model_destroy(model);
  return 0;
}
