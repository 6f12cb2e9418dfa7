import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** The folders of `src`, lowest first. A folder may import from its own row and the rows before it. */
const LAYERS = [
  ['core'],
  ['compiler'],
  ['runtime'],
  ['devices'],
  ['kernels'],
  ['arrays'],
  ['ops'],
  ['api'],
  ['io', 'plot', 'linalg', 'graph', 'interop'],
  ['mpi'],
  ['bench'],
  ['cli'],
];

/** Algorithms know devices only by their capabilities. */
const BLIND_TO_DEVICES = ['kernels', 'io', 'plot', 'linalg', 'graph', 'interop'];

/** Entry points that take options in and hand results out. Their algorithms are in `ops`. */
const THIN = ['plot', 'linalg', 'graph', 'interop'];

const layerRules = LAYERS.flatMap((row, height) =>
  row.map((folder) => {
    const banned = [
      ...LAYERS.slice(height + 1).flat(),
      ...(BLIND_TO_DEVICES.includes(folder) ? ['devices'] : []),
      ...(THIN.includes(folder) ? ['kernels', 'compiler'] : []),
    ];
    const pattern = {
      regex: `^(\\.\\./)+(${banned.join('|')})/`,
      message: `${folder} may not use this layer. See docs/architecture.md.`,
    };
    return { files: [`src/${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns: [pattern] }] } };
  }),
);

export default defineConfig(
  { ignores: ['**/dist', '.build', '.carry', 'docs/api'] },
  js.configs.recommended,
  ts.configs.strict,
  { files: ['**/*.js'], rules: { 'no-undef': 'off' } },
  {
    files: ['src/**'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      eqeqeq: 'error',
      // A public function hands all its arguments to `call`, which refuses those that it has no use for.
      'prefer-rest-params': 'off',
    },
  },
  {
    files: ['src/{api,io,plot,linalg,graph,interop,mpi}/**'],
    // `call` reads a stream and a signal from `arguments`.
    rules: { '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^options$' }] },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-non-null-assertion': 'off' } },
  layerRules,
);
