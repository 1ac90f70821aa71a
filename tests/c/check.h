// What the tests of the C interface share. Each program stops at its first failure.
#ifndef FRIT_TESTS_CHECK_H
#define FRIT_TESTS_CHECK_H

#include <frit/frit.h>
#include <stdlib.h>
#include <string.h>

static inline void check_at(int holds, const char* what, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\nlast error: %s\n", file, line, what, frit_last_error());
  _Exit(1);
}

#define CHECK(condition) check_at((condition) != 0, #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == FRIT_OK)
/// The call fails with this status, and its message has these words.
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(frit_last_error(), words))
#define REFUSES_NULL(call) FAILS(call, FRIT_NULL_ARGUMENT, "is null")

static inline frit_tensor* view(frit_dtype dtype, frit_integers shape, void* data) {
  frit_tensor* tensor;
  OK(frit_tensor_view(dtype, shape, data, &tensor));
  return tensor;
}

/// An input of shape ["n"].
static inline frit_value* vector_input(frit_graph* graph, const char* name) {
  const frit_dimension size = {.name = "n"};
  frit_value* value;
  OK(frit_graph_input(graph, name, FRIT_FLOAT32, &size, 1, &value));
  return value;
}

/// Blocks, and then destroys the plan.
static inline void run_once(frit_plan* plan, size_t bytes) {
  void* workspace = malloc(bytes);
  OK(frit_plan_run(plan, workspace, bytes, NULL));
  free(workspace);
  frit_plan_destroy(plan);
}

#endif
