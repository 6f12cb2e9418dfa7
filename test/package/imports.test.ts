import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { it } from 'node:test';
import { root } from '../support/needs.js';

const source = join(root, 'src');
const files = (readdirSync(source, { recursive: true }) as string[]).filter((path) => path.endsWith('.ts'));

function importsOf(path: string) {
  const text = readFileSync(join(source, path), 'utf8');
  return Array.from(text.matchAll(/ from '(\.[^']*)\.js';/g), ([, name]) => join(dirname(path), `${name}.ts`));
}

it('no module imports itself by way of others, even for a type', () => {
  const [done, circles] = [new Set<string>(), [] as string[]];
  function visit(path: string, trail: string[]) {
    if (trail.includes(path)) circles.push([...trail.slice(trail.indexOf(path)), path].join(' → '));
    else if (!done.has(path)) {
      for (const next of importsOf(path)) visit(next, [...trail, path]);
      done.add(path);
    }
  }
  for (const path of files) visit(path, []);
  assert.ok(importsOf('index.ts').includes(join('api', 'arrays.ts')));
  assert.deepEqual(circles, []);
});
