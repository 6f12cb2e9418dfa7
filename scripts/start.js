// npm start [-- FILE...]: installs and builds if need be, then runs a short benchmark.
import { join } from 'node:path';
import { build, isBuilt, root, run } from './steps.js';

if (!isBuilt()) build({ types: false });
run(process.execPath, [join(root, 'dist/cli/main.js'), 'bench', ...process.argv.slice(2)], {
  cwd: process.env.INIT_CWD ?? process.cwd(),
});
