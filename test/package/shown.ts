// The results that the manual's programs show. A comment after a `console.log`, on its line or the next ones, is what it prints.
import assert from 'node:assert/strict';

const LOG = /^(?<indent> *)console\.log\((?<call>.*)\);(?: \/\/ (?<beside>.*)|(?<below>(?:\n *\/\/ .*)+))$/gm;

/** A comment that looks like a result, and follows anything else, would go unchecked. */
const STRAY = /^(?! *(?:console\.log\(|\/\/)).* \/\/ (?:about |[-\d[{]|true|false).*$/m;

/** Ends what one `console.log` prints. */
const END = '\u001e';

const NUMBER = /-?\d+(?:\.(\d+))?(?:e([-+]?\d+))?/;
const TOKEN = new RegExp(`${NUMBER.source}|\\w+|[^\\s,']`, 'g');

/** Node prints a typed array's class and length, and the manual does not. */
const tokensOf = (text: string) => text.replace(/\w+Array\(\d+\)/g, '').match(TOKEN) ?? [];

function isRoundedFrom(shown: string, printed: string) {
  const [whole, decimals = '', exponent = 0] = shown.match(NUMBER) ?? [];
  return whole === shown && Math.abs(+shown - +printed) <= 0.5 * 10 ** (+exponent - decimals.length);
}

/** Whether `comment` shows `output`. Its numbers are exact, or after "about", rounded. */
export function shows(comment: string, output: string) {
  const printed = tokensOf(output);
  let [at, isRounded] = [0, false];
  for (const token of tokensOf(comment)) {
    if (token === printed[at] || (isRounded && isRoundedFrom(token, printed[at]))) at++;
    else if (token === 'about') isRounded = true;
    else return false;
  }
  return at === printed.length;
}

/** A program that marks the output which `source` comments on, and a check of what that program prints. */
export function withChecks(source: string) {
  assert.doesNotMatch(source, STRAY);
  const comments: string[] = [];
  const program = source.replace(LOG, (...match) => {
    const { indent, call, beside, below } = match.at(-1);
    const number = comments.push(beside ?? below.replaceAll('// ', '')) - 1;
    return `${indent}console.log(${JSON.stringify(`${END}${number}:`)}, ${call}, ${JSON.stringify(END)});`;
  });
  const check = (output: string) =>
    comments.forEach((comment, number) => {
      const prints = [...output.matchAll(new RegExp(`${END}${number}:(.*?)${END}`, 'gs'))].map((match) => match[1]);
      assert.ok(shows(comment, prints.join(' ')), `The manual shows ${comment}\nand the program prints${prints}`);
    });
  return { program, check };
}
