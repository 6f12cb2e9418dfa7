/** A job whose rank 1 goes wrong in the way named, while the others wait for it. */
import { writeSync } from 'node:fs';
import { dense } from '../../src/index.js';
import { sum, world } from '../../src/mpi/index.js';

/** A module with one page of memory, whose function loads from past its end. */
const OUT_OF_BOUNDS = 'AGFzbQEAAAABBQFgAAF/AwIBAAUDAQABBwUBAWYAAAoLAQkAQYCABCgCAAs=';

const FAULTS: Record<string, () => unknown> = {
  throw() {
    throw new Error('the mesh has a hole');
  },
  leave: () => process.exit(0),
  interrupt: () => process.kill(process.pid, 'SIGINT'),
  hangUp: () => process.kill(process.pid, 'SIGHUP'),
  /** Two errors that the rank can catch, and so a job that ends well. */
  recover() {
    const { exports } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(OUT_OF_BOUNDS, 'base64')));
    const report = (risky: unknown) => {
      try {
        (risky as () => void)();
      } catch (error) {
        writeSync(1, `${(error as Error).name}\n`);
      }
    };
    report(exports.f);
    process.on('exit', () => report(world().barrier));
  },
};

if (world().rank === 1) FAULTS[process.argv[2]]();
sum(dense.ones([1]));
