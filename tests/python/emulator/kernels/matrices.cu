// mma.sync, ldmatrix and cp.async. The index formulas are those of the PTX documents.

#define KERNEL extern "C" __global__ void

// A is 16 by K, B is K by 8, and C is 16 by 8. All three are in row-major order.
template <class Element, class Sum>
struct Fragments {
  static constexpr int kPerRegister = 4 / sizeof(Element), kDepth = 8 * kPerRegister;
  unsigned a[4] = {}, b[2] = {};
  Sum c[4];

  __device__ static int c_index(int i) {
    return (threadIdx.x / 4 + i / 2 * 8) * 8 + threadIdx.x % 4 * 2 + i % 2;
  }

  __device__ Fragments(const Element* all_a, const Element* all_b, const Sum* all_c) {
    const int group = threadIdx.x / 4, member = threadIdx.x % 4;
    for (int e = 0; e < kPerRegister; ++e) {
      const int k = member * kPerRegister + e, shift = 8 * sizeof(Element) * e;
      for (int i = 0; i < 4; ++i) {
        a[i] |= all_a[(group + i % 2 * 8) * kDepth + k + i / 2 * kDepth / 2] << shift;
      }
      for (int i = 0; i < 2; ++i) b[i] |= all_b[(k + i * kDepth / 2) * 8 + group] << shift;
    }
    for (int i = 0; i < 4; ++i) c[i] = all_c[c_index(i)];
  }
};

#define PRODUCT(name, form, Element, Sum, constraint)                                     \
  KERNEL name(const Element* a, const Element* b, Sum* c) {                               \
    Fragments<Element, Sum> f(a, b, c);                                                   \
    asm("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : constraint(f.c[0]), constraint(f.c[1]), constraint(f.c[2]), constraint(f.c[3])  \
        : "r"(f.a[0]), "r"(f.a[1]), "r"(f.a[2]), "r"(f.a[3]), "r"(f.b[0]), "r"(f.b[1]));  \
    for (int i = 0; i < 4; ++i) c[f.c_index(i)] = f.c[i];                                 \
  }

PRODUCT(f16_f16, "m16n8k16.row.col.f32.f16.f16.f32", unsigned short, float, "+f")
PRODUCT(bf16_bf16, "m16n8k16.row.col.f32.bf16.bf16.f32", unsigned short, float, "+f")
PRODUCT(s8_s8, "m16n8k32.row.col.s32.s8.s8.s32", unsigned char, int, "+r")
PRODUCT(s8_u8, "m16n8k32.row.col.s32.s8.u8.s32", unsigned char, int, "+r")
PRODUCT(u8_s8, "m16n8k32.row.col.s32.u8.s8.s32", unsigned char, int, "+r")
PRODUCT(u8_u8, "m16n8k32.row.col.s32.u8.u8.s32", unsigned char, int, "+r")
PRODUCT(saturating, "m16n8k32.row.col.satfinite.s32.s8.s8.s32", unsigned char, int, "+r")

// Copies 32 rows of 16 bytes in reverse order, of which only `bytes` each are read, and loads them
// as matrices: four, four transposed, two and one.
KERNEL load_matrices(const uint4* in, unsigned (*out)[32], int bytes) {
  __shared__ uint4 rows[32];
  const unsigned row = __cvta_generic_to_shared(&rows[threadIdx.x]);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;"
               :
               : "r"(row), "l"(&in[31 - threadIdx.x]), "r"(bytes));
  __syncwarp();
  unsigned r[11];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[4]), "=r"(r[5]), "=r"(r[6]), "=r"(r[7])
               : "r"(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
               : "=r"(r[8]), "=r"(r[9])
               : "r"(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];"
               : "=r"(r[10])
               : "l"(&rows[threadIdx.x]));
  for (int i = 0; i < 11; ++i) out[i][threadIdx.x] = r[i];
}
