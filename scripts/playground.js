// npm run playground [-- build|preview] [VITE OPTIONS]: serves the playground, or builds it into playground/dist.
import { join } from 'node:path';
import { install, root, run } from './steps.js';

install();
run(process.execPath, [join(root, 'node_modules/vite/bin/vite.js'), ...process.argv.slice(2)], {
  cwd: join(root, 'playground'),
});
