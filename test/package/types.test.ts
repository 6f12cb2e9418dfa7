// Tests are run without being type-checked. This one's types are what it tests.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { it } from 'node:test';
import ts from 'typescript';
import { root } from '../support/needs.js';

it('gives results the kinds that their tests claim', () => {
  const path = join(root, 'test/arrays/kinds.test.ts');
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
  const program = ts.createProgram([path], ts.parseJsonConfigFileContent(config, ts.sys, root).options);
  const faults = program.getSemanticDiagnostics(program.getSourceFile(path));
  assert.deepEqual(
    faults.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    [],
  );
});
