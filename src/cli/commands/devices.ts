import { Command } from 'commander';
import { describeCard, describeDevice, openDevice, orMissing } from '../../bench/devices.js';
import { DeviceError } from '../../core/errors.js';
import { showBytes } from '../../core/show.js';
import { describeCpu } from '../../devices/cpu/describe.js';
import { listCards } from '../../devices/cuda/cards.js';
import { type CommonFlags, deviceFrom, examples, jsonOption, threadsOption } from '../options.js';
import { print, printFacts, toJson } from '../terminal.js';

interface Listing {
  readonly name: string;
  readonly available: boolean;
  /** The hardware, or what is missing. */
  readonly description: string;
}

function missing(name: string, { message }: DeviceError): Listing {
  return { name, available: false, description: message.replace(`${name}: `, '') };
}

async function listCuda(): Promise<Listing[]> {
  const cards = await orMissing(listCards);
  if (cards instanceof DeviceError) return [missing('cuda', cards)];
  return cards.map((card) => ({
    name: `cuda:${card.index}`,
    available: true,
    description: describeCard(card),
    ...card,
  }));
}

async function listWebGpu(): Promise<Listing> {
  const device = await orMissing(() => openDevice('webgpu'));
  if (device instanceof DeviceError) return missing('webgpu', device);
  return { name: 'webgpu', available: true, description: describeDevice(device) };
}

async function devices(flags: CommonFlags): Promise<void> {
  const host = await deviceFrom(flags);
  const facts = describeCpu(host);
  const memoryBytes = host.memory().total;
  const description = `${describeDevice(host)}, ${showBytes(memoryBytes)}`;
  const gpus = [...(await listCuda()), await listWebGpu()];
  if (flags.json) return print(toJson([{ name: 'cpu', available: true, description, memoryBytes, ...facts }, ...gpus]));

  const line = (available: boolean, text: string): string => (available ? text : `not available: ${text}`);
  printFacts({
    cpu: description,
    ...Object.fromEntries(facts.tiers.map((tier) => [`  ${tier.name}`, line(tier.available, tier.detail)])),
    ...Object.fromEntries(gpus.map((gpu) => [gpu.name, line(gpu.available, gpu.description)])),
  });
  if (facts.advice.length > 0) print(`\nTo make the CPU faster: ${facts.advice.join(' ')}`);
}

export const command = new Command('devices')
  .description('list the devices that this machine has, and what would make it faster')
  .addOption(threadsOption())
  .addOption(jsonOption())
  .addHelpText('after', examples('lacuna devices', 'lacuna devices --json'))
  .action(devices);
