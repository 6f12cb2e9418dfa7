import { sequence } from '../../core/shape.js';
import { driver, fetched } from './driver.js';

/** An NVIDIA card, as its driver describes it. */
export interface Card {
  readonly index: number;
  readonly model: string;
  /** The compute capability, as 10·major + minor. */
  readonly architecture: number;
  readonly multiprocessors: number;
  readonly memoryBytes: number;
  readonly cacheBytes: number;
  /** The most threads a block, and bytes that they can share. */
  readonly blockThreads: number;
  readonly sharedBytes: number;
  /** The newest CUDA that the driver supports, such as "12.4". */
  readonly cudaVersion: string;
}

/** Values of CUdevice_attribute. */
const ATTRIBUTES = { blockThreads: 1, multiprocessors: 16, cacheBytes: 38, major: 75, minor: 76, sharedBytes: 97 };

const LONGEST_NAME = 256;

function describe(index: number): Card {
  const api = driver();
  const device = fetched((output) => api.cuDeviceGet(output, index));
  const attribute = (name: keyof typeof ATTRIBUTES): number =>
    fetched((output) => api.cuDeviceGetAttribute(output, ATTRIBUTES[name], device));
  const name = new Uint8Array(LONGEST_NAME);
  api.cuDeviceGetName(name, LONGEST_NAME, device);
  const version = fetched(api.cuDriverGetVersion);
  return {
    index,
    model: textOf(name),
    architecture: 10 * attribute('major') + attribute('minor'),
    multiprocessors: attribute('multiprocessors'),
    memoryBytes: fetched((output) => api.cuDeviceTotalMem_v2(output, device)),
    cacheBytes: attribute('cacheBytes'),
    blockThreads: attribute('blockThreads'),
    sharedBytes: attribute('sharedBytes'),
    cudaVersion: `${Math.floor(version / 1000)}.${(version % 1000) / 10}`,
  };
}

/** The C string at the start of `bytes`. */
export function textOf(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes).split('\0')[0];
}

/** The machine's cards, without starting any. With none, it throws a `DeviceError` that says what is missing. */
export function listCards(): Card[] {
  return sequence(fetched(driver().cuDeviceGetCount)).map(describe);
}
