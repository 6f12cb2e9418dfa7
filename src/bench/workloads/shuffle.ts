import { breakIf, constant, type Expr, loop, variable } from '../../compiler/language.js';

/** Any odd numbers would give a permutation. These spread each bit well. */
const MULTIPLIERS = [0x7feb352d, 0x846ca68b, 0x9e3779b9];

/**
 * Where a fixed, random-looking permutation of 0 … size − 1 sends `label`, with no table. Each step of a round can be
 * undone modulo the next power of two, and rounds repeat until the result is in range (cycle walking).
 */
export function shuffled(label: Expr, size: Expr): Expr {
  const bits = size.sub(1).max(1).clz().neg().add(32);
  const mask = constant('u32', 1).shl(bits).sub(1);
  const x = variable(label.to('u32'));
  loop(() => {
    for (const multiplier of MULTIPLIERS) {
      const product = x.add(1).mul(multiplier).and(mask);
      x.set(product.xor(product.shr(bits.add(1).shr(1))));
    }
    breakIf(x.lt(size.to('u32')));
  });
  return x.to('i32');
}
