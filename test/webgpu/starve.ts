/** Gives the `nth` buffer from now no memory, and reports that as a driver would: late. It tells whether it has. */
export function starve(device: GPUDevice, nth: number) {
  const { createBuffer, popErrorScope } = device;
  const restore = () => void Object.assign(device, { createBuffer, popErrorScope });
  device.createBuffer = (descriptor) => {
    if (--nth > 0) return createBuffer.call(device, descriptor);
    restore();
    device.popErrorScope = async () => (restore(), await device.popErrorScope(), { message: 'no memory' });
    return device.createBuffer({ size: descriptor.size, usage: 0 });
  };
  return { restore, happened: () => nth <= 0 };
}
