/** The constants of double-double decimal conversion, which number.ts explains. */

/** Within these powers of ten, no step of the product overflows or underflows. */
export const LEAST_POWER = -280;
export const GREATEST_POWER = 260;

/** More than the product's relative error. */
export const MARGIN = 2 ** -90;

/** Cuts a double into two halves whose products are exact. */
export const SPLITTER = 2 ** 27 + 1;

let table: Float64Array | undefined;

/** For each power from the least, the double nearest to 10ᵏ and what that leaves out. */
export function powersOfTen(): Float64Array {
  return (table ??= tabulate());
}

function tabulate(): Float64Array {
  const pairs: number[] = [];
  for (let power = LEAST_POWER; power <= GREATEST_POWER; power++) {
    const head = Number(`1e${power}`);
    const exact = 10n ** BigInt(Math.abs(power));
    // Negative powers are compared as integers, scaled by 2¹⁰⁶⁰.
    const rest =
      power >= 0
        ? Number(exact - BigInt(head))
        : Number((1n << 1060n) / exact - (BigInt(head * 2 ** 1000) << 60n)) / 2 ** 1000 / 2 ** 60;
    pairs.push(head, rest);
  }
  return Float64Array.from(pairs);
}
