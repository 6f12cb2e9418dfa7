/** The `lacuna` member of an `.npz`: a line of JSON with the format's version, and what SciPy's members cannot say. */
import type { Origin } from '../origin.js';
import type { SavedLayout } from '../record.js';

export const MARKER = 'lacuna';
/** Goes before SciPy's name for the format of an array whose fill is not 0. */
export const FILLED = 'filled-';
const VERSION = 1;

export interface Marker {
  /** For a sparse array. */
  layout?: SavedLayout;
  /** The values are f16, saved as f32 because SciPy has no sparse f16. */
  half?: boolean;
}

export function formatMarker(marker: Marker): string {
  return JSON.stringify({ version: VERSION, ...marker });
}

export function parseMarker(origin: Origin, text: string): Marker {
  let marker: (Marker & { version?: unknown }) | null;
  try {
    marker = JSON.parse(text) as Marker | null;
  } catch (cause) {
    throw origin.error('its version marker is corrupt.', undefined, cause);
  }
  const version = marker?.version;
  if (typeof version === 'number' && version > VERSION) {
    throw origin.error(
      `it is in version ${version} of Lacuna's format, and this release reads version ${VERSION}. Upgrade Lacuna.`,
    );
  }

  if (marker && version === VERSION) return marker;
  throw origin.error('its version marker is corrupt.');
}
