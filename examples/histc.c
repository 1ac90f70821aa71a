// Counts each column of a table with Histc, in two phases: one plan, and then a run for each column
// on a stream, all in one workspace.
#include <frit/frit.h>
#include <stdlib.h>

enum { kRows = 10000, kColumns = 3, kBins = 8 };

static void check(frit_status status) {
  if (status == FRIT_OK) return;
  fprintf(stderr, "%s\n", frit_last_error());
  exit(1);
}

static float table[kRows][kColumns];
static int32_t counts[kColumns][kBins];

int main(void) {
  // Views of the first column, and of the first row of counts.
  frit_tensor* column;
  frit_tensor* result;
  check(frit_tensor_strided_view(FRIT_FLOAT32, FRIT_INTEGERS(kRows), FRIT_INTEGERS(kColumns), 0,
                                 table, &column));
  check(frit_tensor_view(FRIT_INT32, FRIT_INTEGERS(kBins), counts, &result));

  // Planning checks the arguments and compiles. It reads no data, so there need be none yet.
  frit_histc_attributes attributes = frit_histc_defaults();
  attributes.bins = kBins;
  attributes.min = -3;
  attributes.max = 4.5;
  frit_plan* plan;
  size_t bytes;
  check(frit_histc_plan(column, &attributes, result, &plan, &bytes));

  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) table[i][j] = (float)((i * i + j * i) % 101 - 40) / 10;
  }

  // A stream runs its work in order, so the runs can share the workspace.
  void* workspace = malloc(bytes);
  frit_stream* stream;
  check(frit_stream_create(&stream));
  check(frit_plan_run(plan, workspace, bytes, stream));
  for (int j = 1; j < kColumns; ++j) {
    void* const operands[] = {&table[0][j]};
    void* const results[] = {counts[j]};
    check(frit_plan_run_at(plan, operands, 1, results, 1, workspace, bytes, stream));
  }
  check(frit_stream_synchronize(stream));

  for (int j = 0; j < kColumns; ++j) {
    for (int bin = 0; bin < kBins; ++bin) {
      printf("%d%c", (int)counts[j][bin], bin + 1 == kBins ? '\n' : ' ');
    }
  }
  frit_stream_destroy(stream);
  free(workspace);
  frit_plan_destroy(plan);
  frit_tensor_destroy(result);
  frit_tensor_destroy(column);
  return 0;
}
