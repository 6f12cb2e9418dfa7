import { Command } from 'commander';
import { type AnyArray, SparseArray } from '../../api/arrays.js';
import { isAffordable } from '../../arrays/convert.js';
import { showNumber } from '../../bench/columns.js';
import { LacunaError } from '../../core/errors.js';
import { showScalar } from '../../core/scalar.js';
import { showBytes } from '../../core/show.js';
import { showCount } from '../../io/origin.js';
import type { PlanDescription } from '../../ops/spmv/plan.js';
import { type InputFlags, inputName, readInput } from '../files.js';
import { deviceOption, dtypeOption, examples, jsonOption, threadsOption } from '../options.js';
import { addInputOptions } from '../reading.js';
import { survey } from '../survey.js';
import { print, printFacts, showProgress, toJson } from '../terminal.js';

const LABELS_SHOWN = 3;

/** What `auto` makes of a sparse matrix, unless it cannot be planned or its vectors would dwarf it. */
async function autoPlan(array: AnyArray): Promise<PlanDescription | undefined> {
  if (!(array instanceof SparseArray) || array.shape.length !== 2) return undefined;
  if (!isAffordable(Math.max(...array.shape), array.nnz)) return undefined;
  try {
    using plan = await array.plan().ready();
    return plan.describe();
  } catch (error) {
    if (error instanceof LacunaError && error.code !== 'ERR_DEVICE') return undefined;
    throw error;
  }
}

function showLabels(labels: readonly unknown[] | undefined): string | undefined {
  return labels && labels.slice(0, LABELS_SHOWN).join(', ') + (labels.length > LABELS_SHOWN ? ', …' : '');
}

async function info(file: string, flags: InputFlags): Promise<void> {
  const { array, rowLabels, columnLabels } = await readInput(file, flags);
  showProgress('Surveying');
  const facts = await survey(await array.read());
  const plan = await autoPlan(array);
  if (flags.json) return print(toJson({ file, ...facts, plan }));

  const { kind, shape, format, nnz, nonzeros, bandwidth, rowLengths: lengths } = facts;
  printFacts({
    file: inputName(file),
    shape: shape.map(showCount).join(' × ') || 'one value',
    dtype: facts.dtype,
    stored: typeof format === 'string' ? `${kind}, ${format}` : kind,
    entries: showCount(nnz),
    'non-zeros': nonzeros === nnz ? undefined : showCount(nonzeros),
    density: `${showNumber(100 * facts.density)}%`,
    fill: facts.fill === 0 ? undefined : showScalar(facts.fill),
    sum: showScalar(facts.sum),
    norm: facts.frobenius,
    symmetry: facts.symmetry,
    bandwidth: bandwidth && `${showCount(bandwidth.lower)} below the diagonal, ${showCount(bandwidth.upper)} above`,
    'row lengths':
      lengths &&
      `${lengths.min} to ${lengths.max}, median ${lengths.median}, mean ${showNumber(lengths.mean)}; ${showCount(lengths.empty)} empty`,
    'row labels': showLabels(rowLabels),
    'column labels': showLabels(columnLabels),
    memory: showBytes(facts.bytes),
    'auto layout': plan && `${plan.layout} on ${array.device.name}, ${showBytes(plan.bytes)}: ${plan.reason}`,
  });
}

export const command = new Command('info')
  .description("tell an array's shape, density, symmetry, bandwidth, row lengths, memory and best layout")
  .argument('<file>', 'a file or a 10x folder, or - for standard input')
  .addOption(deviceOption())
  .addOption(dtypeOption())
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText('after', examples('lacuna info bridge.mtx.gz', 'lacuna info counts.h5ad --json'))
  .action(info);

addInputOptions(command);
