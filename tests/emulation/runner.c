// Runs one generated kernel on another architecture, and is linked with that kernel's objects.
//
// The program reads int64s: begin, end, the counts of sizes and buffers, and the sizes. Then it
// reads the length and the bytes of each buffer, and of the scratch last. The program writes the
// kernel's status, and the bytes again. Each buffer ends at a page that cannot be touched.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int kernel(char* const* buffers, const int64_t* sizes, char* scratch, int64_t begin, int64_t end,
           void* watch);

int frit_is_stopped(void* watch) { return watch != NULL; }

static void read_bytes(void* place, int64_t count) {
  if (fread(place, 1, count, stdin) != (size_t)count) exit(1);
}

static char* guarded(int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = (bytes + page - 1) / page * page;
  char* base = mmap(NULL, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(base, usable, PROT_READ | PROT_WRITE);
  return base + usable - bytes;
}

int main(void) {
  struct {
    int64_t begin, end, size_count, buffer_count;
  } call;
  read_bytes(&call, sizeof call);
  int64_t sizes[call.size_count + 1];
  read_bytes(sizes, call.size_count * sizeof sizes[0]);
  char* buffers[call.buffer_count + 1];
  int64_t lengths[call.buffer_count + 1];
  for (int i = 0; i <= call.buffer_count; ++i) {
    read_bytes(&lengths[i], sizeof lengths[i]);
    buffers[i] = guarded(lengths[i]);
    read_bytes(buffers[i], lengths[i]);
  }

  const int status = kernel(buffers, sizes, buffers[call.buffer_count], call.begin, call.end, NULL);

  fwrite(&status, sizeof status, 1, stdout);
  for (int i = 0; i <= call.buffer_count; ++i) fwrite(buffers[i], 1, lengths[i], stdout);
  return 0;
}
