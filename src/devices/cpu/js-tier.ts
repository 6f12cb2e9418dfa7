import { traced } from '../../core/trace.js';
import { compileJs, evaluate } from '../../compiler/js/printer.js';
import { type Tier, touchOperands } from './tier.js';

/** The JS tier: one thread, in place, and ready at once. */
export function openJs(): Tier {
  // This throws where generated code is forbidden.
  evaluate('');
  return {
    detail: 'one thread',
    compile(program) {
      const run = traced('compile', program.name, 'cpu js', () => compileJs(program));
      return (launch, _threads, first = 0) => {
        const views = launch.args.map((arg) => (typeof arg === 'number' ? arg : arg.block.view(arg.type, arg.length)));
        run(views, first, launch.count);
        touchOperands(launch);
        return true;
      };
    },
  };
}
