// npm run docs: writes the API reference to docs/api/, from the types and comments in dist/.
import { entryPoints } from './scripts/steps.js';

export default {
  name: 'Lacuna',
  entryPoints: entryPoints().map(({ types }) => types),
  tsconfig: 'api/tsconfig.json',
  out: 'docs/api',
  readme: 'none',
  disableSources: true,
  excludeProtected: true,
  skipErrorChecking: true,
  validation: { notExported: false },
  treatWarningsAsErrors: true,
};
