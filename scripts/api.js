// npm run api [-- --check]: rewrites the report of all that the package exports, from the types in dist/.
// With --check it changes nothing, and fails if the report is out of date.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { entryPoints, root } from './steps.js';

const check = process.argv.includes('--check');
const scratch = join(root, '.build/api');
const index = join(scratch, 'index.d.ts');

// API Extractor takes one module, so each entry point becomes a namespace of it, and shared types appear once.
const namespaces = entryPoints().map(({ name, types }) => {
  const alias = name.replace('/', '_');
  return `import * as ${alias} from '../../${types.replace('.d.ts', '.js')}';\nexport { ${alias} };\n`;
});
mkdirSync(scratch, { recursive: true });
writeFileSync(index, namespaces.join(''));

const silent = { default: { logLevel: 'none' } };
const configObject = {
  projectFolder: root,
  mainEntryPointFilePath: index,
  newlineKind: 'lf',
  compiler: { tsconfigFilePath: join(root, 'api/tsconfig.json') },
  apiReport: {
    enabled: true,
    reportFileName: 'lacuna',
    reportFolder: join(root, 'api'),
    reportTempFolder: scratch,
    // A type that appears in a signature is promised, whether or not it is exported by name.
    includeForgottenExports: true,
  },
  messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
};
const config = ExtractorConfig.prepare({ configObject, packageJsonFullPath: join(root, 'package.json') });
const { succeeded } = Extractor.invoke(config, { localBuild: !check });
if (!succeeded) {
  console.error('If the API was meant to change, run `npm run build && npm run api`, and commit the report.');
  process.exitCode = 1;
}
