import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { build, root } from './steps.js';

build();
chmodSync(join(root, 'dist/cli/main.js'), 0o755);
