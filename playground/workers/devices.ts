import { cpu, type Device, DeviceError } from '../../src/index.js';
import { type WebGpu, webgpu } from '../../src/webgpu.js';
import { absenceOf } from './wording.js';

/** Each is opened at every use, so that a lost GPU is replaced. */
const OPENERS = {
  js: async () => cpu({ tier: 'js' }),
  wasm: async () => cpu({ tier: 'wasm', threads: 1 }),
  threads: async () => {
    if (crossOriginIsolated) return cpu({ tier: 'wasm' });
    throw new DeviceError('Wasm has one thread here, since the server does not send the COOP and COEP headers.');
  },
  webgpu: () => webgpu(),
} satisfies Record<string, () => Promise<Device>>;

export type DeviceName = keyof typeof OPENERS;

export interface DeviceFacts {
  readonly name: DeviceName;
  readonly label: string;
  /** Why it cannot be used. */
  readonly missing?: string;
}

export const openDevice = (name: DeviceName): Promise<Device> => OPENERS[name]();

/** A machine with no GPU may offer WebGPU in software, whose times say nothing of a card's. */
const isEmulated = (device: Device): boolean => !!(device as Partial<WebGpu>).gpuDevice?.adapterInfo?.isFallbackAdapter;

export function listDevices(): Promise<DeviceFacts[]> {
  const labels: [DeviceName, string][] = [
    ['js', 'JavaScript'],
    ['wasm', 'Wasm'],
    ['threads', `Wasm × ${navigator.hardwareConcurrency}`],
    ['webgpu', 'WebGPU'],
  ];
  return Promise.all(
    labels.map(([name, label]) =>
      openDevice(name).then(
        (device) => ({ name, label: isEmulated(device) ? `${label} on CPU` : label }),
        (error: Error) => ({ name, label, missing: absenceOf(error) }),
      ),
    ),
  );
}
