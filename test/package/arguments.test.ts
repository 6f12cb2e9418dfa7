// Walks the API report, so that no function or method, present or future, can ignore an argument or a key.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import ts from 'typescript';
import { cpu, dense, explainEinsum, map, planMatmul, profile, sparse } from '../../src/index.js';
import { cholesky, constrain, jacobi } from '../../src/linalg/index.js';
import { fromRows, world } from '../../src/mpi/index.js';
import { convergence, spy } from '../../src/plot/index.js';
import { root } from '../support/needs.js';

const NAME = 'report.d.ts';
const text = /```ts\n([^]*)```/.exec(readFileSync(join(root, 'api/lacuna.api.md'), 'utf8'))![1];
const report = ts.createSourceFile(NAME, text, ts.ScriptTarget.Latest, true);
const settings = { strict: true, lib: ['lib.es2023.d.ts'], types: [] };
const host = ts.createCompilerHost(settings);
const checker = ts
  .createProgram([NAME], settings, {
    ...host,
    getSourceFile: (name, version) => (name === NAME ? report : host.getSourceFile(name, version)),
  })
  .getTypeChecker();

const A = sparse.eye(2);
let term: unknown;
map([A], (element) => (term = element));

/** One of each kind of object that has methods. */
const INSTANCES: Record<string, unknown> = {
  Assembler: sparse.assembler({ rows: [0], cols: [0], shape: [1, 1] }),
  Builder: sparse.builder(),
  Chart: await convergence([1]),
  Constraints: constrain(A, [0]),
  DenseArray: dense.ones([2]),
  Device: cpu(),
  DistributedMatrix: fromRows(A),
  EinsumPlan: explainEinsum('ij->i', A),
  Factorization: cholesky(A),
  MatmulPlan: planMatmul(A, A),
  Plan: A.plan(),
  Preconditioner: jacobi(A),
  ProfileReport: await profile(() => {}),
  Recording: cpu().record(() => {}),
  SparseArray: A,
  SpyPlot: await spy(A),
  Stream: cpu().stream(),
  Term: term,
  World: world(),
};

/** Types whose methods are the user's or another library's, or are those of a type above. */
const NOT_CALLED =
  /Options$|Error$|^(LinearOperator|Partition|CustomSemiring|Arrow\w+|Column|Graphology\w+|Mathjs\w+|Handle|\w+Methods|WebGpu)$/;

/** The parameters whose keys are fixed: an object of options, or the data of a new array. */
const KEYED = /^(options|data)$/;

interface Callable {
  readonly name: string;
  readonly signatures: readonly ts.Signature[];
  call(...args: unknown[]): unknown;
}

const typeOf = (symbol: ts.Symbol) => checker.getTypeOfSymbolAtLocation(symbol, report);

function callablesIn(prefix: string, owner: Record<string, unknown>, members: readonly ts.Symbol[]): Callable[] {
  return members.flatMap((member) => {
    const [{ name }, type] = [member, typeOf(member)];
    if (name.startsWith('__@')) return [];
    const signatures = type.getCallSignatures();
    const call = (...args: unknown[]) => (owner[name] as (...args: unknown[]) => unknown)(...args);
    if (signatures.length > 0) return [{ name: `${prefix}.${name}`, signatures, call }];
    const isNamespace = type.symbol?.flags === ts.SymbolFlags.ValueModule;
    return isNamespace ? callablesIn(`${prefix}.${name}`, owner[name] as never, type.getProperties()) : [];
  });
}

const callables: Callable[] = [];
const withMethods: string[] = [];
for (const node of report.statements) {
  if (ts.isModuleDeclaration(node) && node.name.text.startsWith('lacuna')) {
    const entry = node.name.text.replace('_', '/');
    callables.push(...callablesIn(entry, await import(entry), checker.getTypeAtLocation(node.name).getProperties()));
  } else if ((ts.isClassDeclaration(node) || ts.isInterfaceDeclaration(node)) && !NOT_CALLED.test(node.name!.text)) {
    const name = node.name!.text.replace(/_\d$/, '');
    const methods = callablesIn(name, INSTANCES[name] as never, checker.getTypeAtLocation(node).getProperties());
    if (methods.length > 0) withMethods.push(name);
    callables.push(...methods);
  }
}

const isRest = ({ valueDeclaration }: ts.Symbol) => (valueDeclaration as ts.ParameterDeclaration).dotDotDotToken;

/** The object types among those that a parameter may have. */
function objectsIn(type: ts.Type) {
  const isPlain = (one: ts.Type) =>
    one.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection) &&
    !one.getNumberIndexType() &&
    !['dispose', 're'].some((key) => one.getProperty(key));
  return (type.isUnion() ? type.types : [type]).filter(isPlain);
}

async function refusalOf({ call }: Callable, at: number, argument: unknown) {
  try {
    await call(...Array(at).fill(undefined), argument);
  } catch (error) {
    return `${(error as Error).name}: ${(error as Error).message}`;
  }
  return 'It was accepted.';
}

describe('the public API', () => {
  it('is walked whole', () => {
    assert.deepEqual(withMethods.sort(), Object.keys(INSTANCES));
    const names = callables.map(({ name }) => name);
    for (const name of ['lacuna.add', 'lacuna.sparse.eye', 'lacuna/io.read', 'DenseArray.tanh', 'Term.add'])
      assert.ok(names.includes(name), name);
  });

  for (const callable of callables) {
    it(`${callable.name} refuses a surplus argument, and takes just the keys that its types name`, async () => {
      const lists = callable.signatures.map(({ parameters }) => parameters);
      const longest = lists.reduce((a, b) => (b.length > a.length ? b : a));
      if (longest.some(isRest)) {
        const at = longest.length - 1;
        return assert.match(await refusalOf(callable, at, { surplus: 1 }), /^\w+Error: .*(surplus|an object|1 ind)/);
      }
      assert.match(await refusalOf(callable, longest.length, 'surplus'), /^ArgumentError: .*has no use for "surplus"/);

      for (const [at, { name }] of longest.entries()) {
        const objects = lists.flatMap((list) => (list[at]?.name === name ? objectsIn(typeOf(list[at])) : []));
        if (!KEYED.test(name) || objects.length === 0) continue;
        const refusal = await refusalOf(callable, at, { surplus: 1 });
        assert.match(refusal, /^ArgumentError: .*"surplus"/);
        if (name !== 'options') continue;
        const declared = new Set(objects.flatMap((type) => type.getProperties().map((key) => key.name)));
        assert.deepEqual(/It takes \{ (.*) \}/.exec(refusal)?.[1].split(', ').sort(), [...declared].sort());
      }
    });
  }
});
