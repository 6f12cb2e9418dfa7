/** What every printed kernel starts with. It includes no header: parsing one would double the time of a compile. */

const TYPES = {
  u8: 'unsigned char',
  i16: 'short',
  u16: 'unsigned short',
  f16: 'unsigned short',
  i32: 'int',
  u32: 'unsigned',
  i64: 'long long',
  u64: 'unsigned long long',
  f32: 'float',
  f64: 'double',
};

const DEFINITIONS = `
typedef union { void *address; i32 i32; u32 u32; f32 f32; f64 f64; } argument;
#define BITS(from, to, value) (((union { from a; to b; }){ .a = (value) }).b)
/* An address that the compiler keeps whole, where it would add its terms again to each offset. */
#define BASE(address) ({ __auto_type base = address; __asm__("" : "+r"(base)); base; })`;

/** Both are exact and have no branches, so that loops over them vectorise. */
const HALVES = `
static inline f32 fromHalf(u32 half) {
  u32 size = (half & 0x7fff) << 13;
  u32 normal = size + (size >= 31u << 23 ? 224u << 23 : 112u << 23);
  u32 subnormal = BITS(f32, u32, BITS(u32, f32, size + (113u << 23)) - 0x1p-14f);
  return BITS(u32, f32, (size < 1u << 23 ? subnormal : normal) | (half & 0x8000) << 16);
}
static inline f16 toHalf(f32 value) {
  u32 bits = BITS(f32, u32, value), size = bits & 0x7fffffff;
  /* Beside one half, a unit in the last place is the least f16, so the addition itself rounds. */
  u32 subnormal = BITS(f32, u32, BITS(u32, f32, size) + 0.5f) - (126u << 23);
  u32 normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  u32 half = size >= 143u << 23 ? 0x7c00 : size < 113u << 23 ? subnormal : normal;
  return size > 255u << 23 ? 0x7e00 : half | (bits >> 16 & 0x8000);
}`;

/** The types and functions that `body` names. `f64x4` is a vector, which may lie at any address. */
export function prelude(body: string): string {
  const scalars = Object.entries(TYPES).map(([name, type]) => `typedef ${type} ${name};`);
  const vectors = [...new Set(body.match(/\b[iuf]\d+x\d+\b/g))].map((name) => {
    const [element, lanes] = name.split('x');
    return `typedef ${element} ${name} __attribute__((vector_size(${lanes} * sizeof(${element})), aligned(1)));`;
  });
  return [...scalars, ...vectors, DEFINITIONS, body.includes('Half(') ? HALVES : ''].join('\n');
}
