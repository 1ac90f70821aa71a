// The shortest use of a plan needs no header but Frit's, and is safe to finish if planning fails.
#include <frit/frit.h>

static void count(frit_tensor* x, frit_tensor* counts, void* workspace, frit_stream* stream) {
  frit_plan* plan;
  size_t bytes;
  frit_histc_attributes attributes = frit_histc_defaults();
  attributes.bins = 64;
  if (frit_histc_plan(x, &attributes, counts, &plan, &bytes) != FRIT_OK) puts(frit_last_error());
  frit_plan_run(plan, workspace, bytes, stream);
  frit_stream_synchronize(stream);
  frit_plan_destroy(plan);
}

int main(void) {
  static char workspace[1 << 16];
  float data[] = {0, 1, 1};
  int64_t totals[64];
  frit_tensor *x, *counts;
  frit_tensor_view(FRIT_FLOAT32, FRIT_INTEGERS(3), data, &x);
  frit_tensor_view(FRIT_INT64, FRIT_INTEGERS(64), totals, &counts);
  count(NULL, counts, workspace, NULL);
  count(x, counts, workspace, NULL);
  frit_tensor_destroy(x);
  frit_tensor_destroy(counts);
  return totals[0] == 1 && totals[63] == 2 ? 0 : 1;
}
