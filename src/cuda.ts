export { cuda, type CudaOptions } from './devices/cuda/device.js';
