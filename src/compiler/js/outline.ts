/**
 * V8 never optimises a function of over 60 KiB of bytecode, which then runs about 40 times slower. Vectors are spelt
 * out lane by lane, so a kernel with many cases can be that long. Its long branches become functions of their own.
 */
import type { Instructions } from '../ir/program.js';

/** In characters of source, each of which makes under a byte of bytecode. */
export const LONGEST_FUNCTION = 60_000;

/** A shorter branch is not worth a call. */
const SHORTEST_OUTLINED = 8000;

/** Whether a block breaks out of a loop that is around it. */
function breaksOut(block: Instructions): boolean {
  return block.some(
    (one) => one.op === 'break' || (one.op === 'if' && (breaksOut(one.then) || breaksOut(one.otherwise))),
  );
}

/**
 * What to print for a branch, whose source is `text`: that, or a call of a function that is added to `functions`.
 * The function takes the names that it uses, and returns the variables that it changes.
 */
export function outlined(block: Instructions, text: string, functions: string[]): string {
  if (text.length < SHORTEST_OUTLINED || breaksOut(block)) return text;
  const own = new Set(text.match(/(?<=(const|let) )v\d+/g));
  const outer = (pattern: RegExp): string[] => [...new Set(text.match(pattern))].filter((name) => !own.has(name));
  const [used, changed] = [outer(/\b([vm]\d+|item|worker)\b/g), outer(/\bv\d+(?= = )/g)];
  const call = `branch${functions.length}(${used.join()})`;
  functions.push(`function ${call} {\n${text}\nreturn [${changed.join()}];\n}`);
  return [`const changed = ${call};`, ...changed.map((name, k) => `${name} = changed[${k}];`)].join('\n');
}
