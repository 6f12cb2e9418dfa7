// Every entry point loads this file before any class that can be disposed of.
import './disposal.js';

/** The stable `code` of each kind of error. */
export type ErrorCode =
  | 'ERR_ARGUMENT'
  | 'ERR_SHAPE'
  | 'ERR_DTYPE'
  | 'ERR_INDEX'
  | 'ERR_FORMAT'
  | 'ERR_FILE'
  | 'ERR_LIMIT'
  | 'ERR_DEVICE'
  | 'ERR_DISPOSED'
  | 'ERR_OUT_OF_MEMORY'
  | 'ERR_SINGULAR';

/** The base of every error that Lacuna throws. */
export abstract class LacunaError extends Error {
  abstract readonly code: ErrorCode;
}

/** An argument or option that the operation has no meaning for. */
export class ArgumentError extends LacunaError {
  override readonly name = 'ArgumentError';
  readonly code = 'ERR_ARGUMENT';
}

/** Shapes, lengths or axes that do not fit together. */
export class ShapeError extends LacunaError {
  override readonly name = 'ShapeError';
  readonly code = 'ERR_SHAPE';
}

/** A dtype that the operation or the device does not have, or a value that its dtype cannot hold. */
export class DTypeError extends LacunaError {
  override readonly name = 'DTypeError';
  readonly code = 'ERR_DTYPE';
}

/** An index that is out of range, not a whole number, or out of order. */
export class IndexError extends LacunaError {
  override readonly name = 'IndexError';
  readonly code = 'ERR_INDEX';
}

/** A file whose content cannot be understood. */
export class FormatError extends LacunaError {
  override readonly name = 'FormatError';
  readonly code = 'ERR_FORMAT';
  /** The line at fault, counted from 1, for text formats. */
  readonly line: number | undefined;

  constructor(message: string, options: ErrorOptions & { line?: number } = {}) {
    super(message, options);
    this.line = options.line;
  }
}

/** A file that cannot be opened, read or written. */
export class FileError extends LacunaError {
  override readonly name = 'FileError';
  readonly code = 'ERR_FILE';
}

/** A size past one of the documented limits. */
export class LimitError extends LacunaError {
  override readonly name = 'LimitError';
  readonly code = 'ERR_LIMIT';
}

/** A device that is missing or has failed, or operands on different devices. */
export class DeviceError extends LacunaError {
  override readonly name = 'DeviceError';
  readonly code = 'ERR_DEVICE';
}

/** Use of an array, plan or stream after its disposal. */
export class DisposedError extends LacunaError {
  override readonly name = 'DisposedError';
  readonly code = 'ERR_DISPOSED';
}

/** An allocation that the device has no room for. The device stays usable. */
export class OutOfMemoryError extends LacunaError {
  override readonly name = 'OutOfMemoryError';
  readonly code = 'ERR_OUT_OF_MEMORY';

  constructor(
    message: string,
    /** Bytes asked for. */
    readonly needed: number,
    /** Bytes that were free. */
    readonly free: number,
  ) {
    super(message);
  }
}

/** A factorisation met a zero pivot, or a negative one where it needs a positive definite matrix. */
export class SingularError extends LacunaError {
  override readonly name = 'SingularError';
  readonly code = 'ERR_SINGULAR';

  constructor(
    message: string,
    /** The column of the caller's matrix at which elimination stopped. */
    readonly pivot: number,
  ) {
    super(message);
  }
}
