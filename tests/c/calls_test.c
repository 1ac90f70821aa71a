// Tensors, plans, streams and direct evaluation.
#include "check.h"

static void a_view_starts_at_its_offset(void) {
  float data[6] = {0, 1, 2, 3, 4, 5};
  float sums[3] = {0};
  frit_tensor* backwards;
  OK(frit_tensor_strided_view(FRIT_FLOAT32, FRIT_INTEGERS(3), FRIT_INTEGERS(-2), 5, data,
                              &backwards));
  CHECK(frit_tensor_data(backwards) == &data[5] && frit_tensor_dtype(backwards) == FRIT_FLOAT32);
  CHECK(frit_tensor_shape(backwards).data[0] == 3 && frit_tensor_strides(backwards).data[0] == -2);

  frit_tensor* first = view(FRIT_FLOAT32, FRIT_INTEGERS(3), data);
  frit_tensor* result = view(FRIT_FLOAT32, FRIT_INTEGERS(3), sums);
  frit_axpy_attributes attributes = frit_axpy_defaults();
  attributes.alpha = 0.5;
  frit_plan* plan;
  size_t bytes;
  OK(frit_axpy_plan(first, backwards, &attributes, result, &plan, &bytes));
  // A plan does not need the handles.
  frit_tensor_destroy(first);
  frit_tensor_destroy(backwards);
  frit_tensor_destroy(result);
  run_once(plan, bytes);
  CHECK(sums[0] == 2.5f && sums[1] == 2.5f && sums[2] == 2.5f);
}

static void a_number_holds_any_int64(void) {
  const int64_t alphas[] = {INT64_MAX, INT64_MIN, (INT64_C(1) << 53) + 1, -3, 0, 1};
  int64_t zero = 0, one = 1, sum = 0;
  frit_tensor* x1 = view(FRIT_INT64, FRIT_NO_INTEGERS, &zero);
  frit_tensor* x2 = view(FRIT_INT64, FRIT_NO_INTEGERS, &one);
  frit_tensor* y = view(FRIT_INT64, FRIT_NO_INTEGERS, &sum);
  frit_axpy_attributes attributes = frit_axpy_defaults();
  frit_plan* plan;
  size_t bytes;
  for (size_t i = 0; i < sizeof alphas / sizeof *alphas; ++i) {
    attributes.alpha = alphas[i];
    OK(frit_axpy_plan(x1, x2, &attributes, y, &plan, &bytes));
    run_once(plan, bytes);
    CHECK(sum == alphas[i]);
  }
  attributes.alpha = 0.5;
  FAILS(frit_axpy_plan(x1, x2, &attributes, y, &plan, &bytes), FRIT_INPUT_ERROR, "integral");
  frit_tensor_destroy(x1);
  frit_tensor_destroy(x2);
  frit_tensor_destroy(y);
}

static void optional_results_and_lists_of_operands(void) {
  float data[4] = {3, 9, 1, 7}, top[2], joined[8];
  int64_t two = 2, places[2];
  frit_tensor* x = view(FRIT_FLOAT32, FRIT_INTEGERS(4), data);
  frit_tensor* k = view(FRIT_INT64, FRIT_INTEGERS(1), &two);
  frit_tensor* values = view(FRIT_FLOAT32, FRIT_INTEGERS(2), top);
  frit_tensor* indices = view(FRIT_INT64, FRIT_INTEGERS(2), places);
  frit_tensor* both = view(FRIT_FLOAT32, FRIT_INTEGERS(8), joined);
  frit_plan* plan;
  size_t bytes;
  OK(frit_top_k_plan(x, k, NULL, values, indices, &plan, &bytes));
  run_once(plan, bytes);
  CHECK(top[0] == 9 && top[1] == 7 && places[0] == 1 && places[1] == 3);
  REFUSES_NULL(frit_top_k_plan(x, k, NULL, values, NULL, &plan, &bytes));
  OK(frit_dropout_plan(x, NULL, x, NULL, &plan, &bytes));
  frit_plan_destroy(plan);

  frit_tensor* parts[] = {x, x};
  frit_concat_attributes concat = frit_concat_defaults();
  FAILS(frit_concat_plan(parts, 2, &concat, both, &plan, &bytes), FRIT_INPUT_ERROR, "axis");
  concat.axis = 0;
  OK(frit_concat_plan(parts, 2, &concat, both, &plan, &bytes));
  run_once(plan, bytes);
  CHECK(memcmp(joined, data, sizeof data) == 0 && memcmp(joined + 4, data, sizeof data) == 0);
  parts[1] = NULL;
  REFUSES_NULL(frit_concat_plan(parts, 2, &concat, both, &plan, &bytes));

  frit_tensor* all[] = {x, k, values, indices, both};
  for (int i = 0; i < 5; ++i) frit_tensor_destroy(all[i]);
}

static void evaluation_takes_what_cannot_plan(void) {
  int32_t data[4] = {0, 5, 0, 6};
  float halves[4];
  frit_tensor* x = view(FRIT_INT32, FRIT_INTEGERS(4), data);
  frit_tensor* out = view(FRIT_FLOAT32, FRIT_INTEGERS(4), halves);
  frit_tensor* half;
  OK(frit_tensor_from_real(0.5, &half));
  const frit_operand* operands[] = {x, half};

  const frit_call nonzero = {.op = "NonZero", .operands = operands, .operand_count = 1};
  frit_tensor* found;
  OK(frit_evaluate(&nonzero, &found, 1));
  const int64_t* places = frit_tensor_data(found);
  CHECK(frit_tensor_shape(found).data[1] == 2 && places[0] == 1 && places[1] == 3);
  frit_plan* plan;
  size_t bytes;
  FAILS(frit_plan_create(&nonzero, &found, 1, &plan, &bytes), FRIT_UNSUPPORTED_ERROR, "NonZero");

  const frit_call product = {.op = "Mul", .operands = operands, .operand_count = 2};
  OK(frit_evaluate_into(&product, &out, 1));
  CHECK(halves[1] == 2.5f && halves[3] == 3);
  FAILS(frit_evaluate_into(&product, &half, 1), FRIT_INPUT_ERROR, "bare number");

  frit_tensor* all[] = {x, out, half, found};
  for (int i = 0; i < 4; ++i) frit_tensor_destroy(all[i]);
}

static void checks_run_in_order(void) {
  float data[4] = {0};
  int64_t counts[4] = {-1, -1, -1, -1};
  frit_tensor* x = view(FRIT_FLOAT32, FRIT_INTEGERS(4), data);
  frit_tensor* flags = view(FRIT_BOOL, FRIT_INTEGERS(4), data);
  frit_tensor* result = view(FRIT_INT64, FRIT_INTEGERS(4), counts);
  frit_histc_attributes attributes = frit_histc_defaults();
  attributes.bins = 0;
  frit_plan* plan = (frit_plan*)data;
  size_t bytes = 1;
  FAILS(frit_histc_plan(NULL, &attributes, result, &plan, &bytes), FRIT_NULL_ARGUMENT, "'x'");
  CHECK(plan == NULL && bytes == 0);
  REFUSES_NULL(frit_histc_plan(flags, &attributes, NULL, &plan, &bytes));
  REFUSES_NULL(frit_histc_plan(flags, &attributes, result, NULL, &bytes));
  REFUSES_NULL(frit_histc_plan(flags, &attributes, result, &plan, NULL));
  FAILS(frit_histc_plan(flags, &attributes, result, &plan, &bytes), FRIT_UNSUPPORTED_ERROR, "bool");
  FAILS(frit_histc_plan(x, &attributes, result, &plan, &bytes), FRIT_INPUT_ERROR, "bins");
  attributes.bins = 5;
  FAILS(frit_histc_plan(x, &attributes, result, &plan, &bytes), FRIT_INPUT_ERROR, "[5]");
  CHECK(counts[0] == -1 && counts[3] == -1);
  frit_tensor_destroy(x);
  frit_tensor_destroy(flags);
  frit_tensor_destroy(result);
}

static void a_stream_reports_a_failure_when_it_is_waited_for(void) {
  float data[2] = {1, __builtin_inff()};
  int64_t counts[100] = {-1};
  frit_tensor* x = view(FRIT_FLOAT32, FRIT_INTEGERS(2), data);
  frit_tensor* result = view(FRIT_INT64, FRIT_INTEGERS(100), counts);
  frit_plan* plan;
  size_t bytes;
  OK(frit_histc_plan(x, NULL, result, &plan, &bytes));
  void* workspace = malloc(bytes);
  frit_stream* stream;
  OK(frit_stream_create(&stream));

  void* const nowhere[] = {NULL};
  void* const somewhere[] = {counts};
  REFUSES_NULL(frit_plan_run(plan, NULL, bytes, stream));
  REFUSES_NULL(frit_plan_run_at(plan, nowhere, 1, somewhere, 1, workspace, bytes, stream));
  REFUSES_NULL(frit_plan_run_at(plan, somewhere, 1, NULL, 1, workspace, bytes, stream));
  FAILS(frit_plan_run(plan, workspace, bytes - 1, stream), FRIT_INPUT_ERROR, "workspace");

  OK(frit_plan_run(plan, workspace, bytes, stream));
  FAILS(frit_stream_synchronize(stream), FRIT_INPUT_ERROR, "infinity");
  CHECK(counts[0] == -1);
  data[1] = 2;
  OK(frit_plan_run(plan, workspace, bytes, stream));
  frit_plan_destroy(plan);
  OK(frit_stream_synchronize(stream));
  CHECK(counts[0] == 1 && counts[99] == 1);

  frit_stream_destroy(stream);
  free(workspace);
  frit_tensor_destroy(x);
  frit_tensor_destroy(result);
}

static void strings_pass_in_and_out(void) {
  const char* const words[] = {"caf\xc3\xa9", "a\0b"};
  const size_t lengths[] = {5, 3};
  const char* const mark = "!";
  frit_tensor *operands[2], *joined;
  OK(frit_tensor_from_strings(FRIT_INTEGERS(2), words, lengths, &operands[0]));
  OK(frit_tensor_from_strings(FRIT_INTEGERS(1), &mark, NULL, &operands[1]));
  const frit_operand* const both[] = {operands[0], operands[1]};
  const frit_call call = {.op = "StringConcat", .operands = both, .operand_count = 2};
  OK(frit_evaluate(&call, &joined, 1));
  frit_tensor_destroy(operands[0]);
  frit_tensor_destroy(operands[1]);

  const char* texts[2];
  size_t sizes[2];
  CHECK(frit_tensor_dtype(joined) == FRIT_STRING);
  FAILS(frit_tensor_strings(joined, texts, sizes, 1), FRIT_INPUT_ERROR, "2");
  OK(frit_tensor_strings(joined, texts, sizes, 2));
  CHECK(strcmp(texts[0], "caf\xc3\xa9!") == 0 && sizes[1] == 4 &&
        memcmp(texts[1], "a\0b!", 5) == 0);
  frit_tensor_destroy(joined);

  const char* const cut_short = "\xc3";
  FAILS(frit_tensor_from_strings(FRIT_INTEGERS(1), &cut_short, NULL, &joined), FRIT_INPUT_ERROR,
        "UTF-8");
  FAILS(frit_tensor_create(FRIT_STRING, FRIT_INTEGERS(1), &joined), FRIT_INPUT_ERROR, "string");
}

int main(void) {
  strings_pass_in_and_out();
  a_view_starts_at_its_offset();
  a_number_holds_any_int64();
  optional_results_and_lists_of_operands();
  evaluation_takes_what_cannot_plan();
  checks_run_in_order();
  a_stream_reports_a_failure_when_it_is_waited_for();
  return 0;
}
