/** What the printed C may assume of its compiler and processor. */
export interface CTarget {
  readonly clang: boolean;
  readonly architecture: 'x86' | 'arm' | 'other';
  /** Of the widest SIMD register. GCC keeps a wider vector in memory, so none is printed. */
  readonly vectorBytes: number;
  /** Whether `mulAdd` is one fused instruction. If not, it rounds twice, as on the other tiers. */
  readonly fused: boolean;
  /** Whether the vectoriser fuses scalar complex products even with contraction off, as GCC 12's does. */
  readonly fusesUnasked: boolean;
  /** Whether x86's conversions of f16 vectors are there. */
  readonly f16c: boolean;
  /** Whether AVX-512's gathers beat scalar loads: from Sapphire Rapids on. AMD's do not, nor earlier Intel's since Downfall. */
  readonly gathers: boolean;
}

/** The target that a compiler's predefined macros describe, as printed by `cc -dM -E`. */
export function targetOf(macros: string): CTarget {
  const has = (name: string): boolean => macros.includes(`#define ${name} `);
  return {
    clang: has('__clang__'),
    architecture: has('__x86_64__') ? 'x86' : has('__aarch64__') ? 'arm' : 'other',
    vectorBytes: has('__AVX512VL__') ? 64 : has('__AVX2__') ? 32 : 16,
    fused: has('__FMA__') || has('__aarch64__'),
    fusesUnasked: macros.includes('#define __GNUC__ 12\n'),
    gathers: has('__AVX512FP16__') || has('__AMX_TILE__'),
    f16c: has('__F16C__'),
  };
}
