// Kernels in which threads exchange values, diverge, call functions and use every state space.

#define KERNEL extern "C" __global__ void

constexpr unsigned kWarp = 0xffffffff;

KERNEL positions(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int* row = out + 7 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
  row[0] = blockIdx.z, row[1] = blockIdx.y, row[2] = blockIdx.x;
  row[3] = threadIdx.z, row[4] = threadIdx.y, row[5] = threadIdx.x;
  asm("mov.u32 %0, %%laneid;" : "=r"(row[6]));
}

KERNEL shuffles(const int* in, int (*out)[32], int width) {
  const int lane = threadIdx.x, value = in[lane];
  out[0][lane] = __shfl_up_sync(kWarp, value, 3, width);
  out[1][lane] = __shfl_down_sync(kWarp, value, 3, width);
  out[2][lane] = __shfl_xor_sync(kWarp, value, 5, width);
  out[3][lane] = __shfl_sync(kWarp, value, 7 * lane, width);
}

// The two halves of the warp vote on their own.
KERNEL votes(const int* in, int (*out)[32]) {
  const int lane = threadIdx.x, value = in[lane];
  const unsigned half = lane < 16 ? 0xffff : 0xffff0000;
  out[0][lane] = __ballot_sync(half, value > 0);
  out[1][lane] = __any_sync(half, value > 8);
  out[2][lane] = __all_sync(half, value > -8);
  out[3][lane] = __reduce_add_sync(half, value);
  out[4][lane] = __reduce_min_sync(half, value);
  out[5][lane] = __match_any_sync(half, value);
}

KERNEL barrier_votes(const int* in, int* out) {
  const int positive = in[threadIdx.x] > 0;
  const int count = __syncthreads_count(positive);
  const int all = __syncthreads_and(positive), any = __syncthreads_or(positive);
  if (threadIdx.x == 70) out[0] = count, out[1] = all, out[2] = any;
}

// Sums each row with shuffles, static shared memory and dynamic shared memory.
KERNEL row_sums(const double* in, double* out, int columns) {
  __shared__ char flags[3];
  extern __shared__ double sums[];
  double sum = 0;
  for (int i = threadIdx.x; i < columns; i += blockDim.x) sum += in[blockIdx.x * columns + i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(kWarp, sum, step);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum, flags[threadIdx.x / 32] = 1;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < blockDim.x / 32; ++warp) sum += flags[warp] * sums[warp];
  out[blockIdx.x] = sum;
}

KERNEL warp_prefix_sums(int* values) {
  __shared__ int sums[64];
  int sum = values[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    sums[threadIdx.x] = sum;
    __syncwarp();
    if (threadIdx.x % 32 >= step) sum += sums[threadIdx.x - step];
    __syncwarp();
  }
  values[threadIdx.x] = sum;
}

// Each lane loops a different number of times, and then needs its neighbour's result.
KERNEL collatz(int* values) {
  int steps = 0;
  for (long long n = values[threadIdx.x]; n != 1; ++steps) {
    if (__builtin_expect(n % 2, 0)) {
      n = 3 * n + 1;
      asm volatile("");
    } else {
      n /= 2;
    }
  }
  values[threadIdx.x] = __shfl_xor_sync(kWarp, steps, 1);
}

KERNEL atomics(const int* in, int* histogram, float* sum, long long* largest, unsigned* others) {
  __shared__ int counts[8];
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (threadIdx.x < 8) counts[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&counts[value & 7], 1);
  __syncthreads();
  if (threadIdx.x < 8) atomicAdd(&histogram[threadIdx.x], counts[threadIdx.x]);
  atomicAdd(sum, float(value));
  atomicMax(largest, value * (1LL << 33));
  atomicXor(&others[0], value);
  atomicInc(&others[1], 99);
}

// The lanes of a warp spin on a lock that one of them holds.
KERNEL locked_count(int* lock, volatile int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

struct Affine {
  signed char offset;
  short scales[5];
  double divisor;
};

__constant__ int kPrimes[4] = {2, 3, 5, 7};
__device__ int squares[4] = {0, 1, 4, 9};
__device__ int* table = squares + 1;

struct Pair {
  double quotient;
  short scale;
};

__device__ __noinline__ Pair apply(Affine affine, const int* anywhere, int index) {
  if (index == 3) return {-1, 0};
  return {(*anywhere + affine.offset) / affine.divisor, affine.scales[index % 5]};
}

// One generic pointer reaches shared, local, global and constant memory in different lanes.
KERNEL spaces(Affine affine, double* out) {
  __shared__ int shared[32];
  int local[8];
  const int lane = threadIdx.x;
  shared[lane] = 100 + lane;
  for (int i = 0; i < 8; ++i) local[i] = 200 + i;
  const int* pointers[] = {&shared[lane], &local[lane % 8], &table[lane % 3], &kPrimes[lane / 8]};
  const Pair pair = apply(affine, pointers[lane % 4], lane);
  out[lane] = pair.quotient * pair.scale;
}

KERNEL vectors(const char4* bytes, const short2* shorts, float4* floats, longlong2* longs) {
  const char4 b = __ldg(&bytes[threadIdx.x]);
  const short2 s = __ldcs(&shorts[threadIdx.x]);
  floats[threadIdx.x] = make_float4(b.w, b.z, b.y, b.x);
  longs[threadIdx.x] = make_longlong2(s.y, s.x);
}

// A product of 64 by 64 tiles, in which each thread has 4 by 4 sums. The sizes are multiples of 64.
KERNEL tiled_product(const float* a, const float* b, float* c, int columns, int depth) {
  __shared__ __align__(16) float tile_a[16][64], tile_b[16][64];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int start = 0; start < depth; start += 16) {
    for (int i = 0; i < 4; ++i) {
      tile_a[x][4 * y + i] = a[(64 * blockIdx.y + 4 * y + i) * depth + start + x];
      tile_b[y][4 * x + i] = b[(start + y) * columns + 64 * blockIdx.x + 4 * x + i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] += tile_a[k][4 * y + i] * tile_b[k][4 * x + j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) {
      c[(64 * blockIdx.y + 4 * y + i) * columns + 64 * blockIdx.x + 4 * x + j] = sums[i][j];
    }
  }
}
