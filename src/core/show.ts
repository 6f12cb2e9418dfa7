/** How values are written in error messages. */

const MAX_SHOWN = 40;

/** Whether a typed array's memory has been transferred away, as to a worker. */
export function isDetached(view: ArrayBufferView): boolean {
  if (view.buffer.byteLength > 0) return false;
  try {
    new Uint8Array(view.buffer);
    return false;
  } catch {
    return true;
  }
}

/** A short spelling of anything that a caller may have passed. */
export function show(value: unknown, depth = 0): string {
  if (typeof value === 'string') {
    return JSON.stringify(value.length > MAX_SHOWN ? `${value.slice(0, MAX_SHOWN)}…` : value);
  }
  if (Array.isArray(value)) {
    if (value.length > MAX_SHOWN || depth > 1) return `a list of ${value.length}`;
    return `[${value.map((item) => show(item, depth + 1)).join(', ')}]`;
  }
  if (typeof value === 'function') return 'a function';
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value !== 'object' || value === null) return String(value);
  const kind = value.constructor?.name ?? 'Object';
  if (ArrayBuffer.isView(value) && isDetached(value)) return `a detached ${kind}`;
  return kind === 'Object' ? 'an object' : `${/^[AEIO]/.test(kind) ? 'an' : 'a'} ${kind}`;
}

export function showBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${power === 0 ? bytes : (bytes / 1024 ** power).toFixed(1)} ${units[power]}`;
}
