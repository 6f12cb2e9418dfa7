export { DenseArray, Plan, SparseArray } from './api/arrays.js';
export type {
  AnyArray,
  ApplyOptions,
  Combined,
  ElementwiseOptions,
  MatmulOptions,
  Multiplied,
  Operand,
  Reduced,
  ScaleOptions,
  SparseMatmulOptions,
  SparseOfShape,
  SparseTensor,
  VarianceOptions,
} from './api/arrays.js';
export * as dense from './api/dense.js';
export * as sparse from './api/sparse.js';
export * from './api/elementwise.js';
export * from './api/structure.js';
export * from './api/products.js';
export * from './api/tensors.js';
export type { Format, FormatName, LevelFormat } from './arrays/format.js';
export type { CreateOptions, IndexList, Nested, TypedArray, Values } from './arrays/input.js';
export type { DType } from './core/dtype.js';
export * from './core/errors.js';
export type { Complex, Scalar } from './core/scalar.js';
export type { Shape } from './core/shape.js';
export { cpu, type CpuOptions } from './devices/cpu/device.js';
export type { Level, LevelKind } from './core/level.js';
export type { NestedList } from './ops/inspect.js';
export type { Device, Recording, Stream, StreamOptions } from './runtime/device.js';
export type { MemoryUsage } from './runtime/pool.js';
export type { HybridData } from './ops/spmv/export.js';
export type { Layout } from './ops/spmv/layouts.js';
export type { PlanDescription, PlanOptions } from './ops/spmv/plan.js';
export { type ChromeTrace, profile, type ProfileEntry, type ProfileReport, type ProfileTotal } from './api/profile.js';
export * from './api/sparse-products.js';
