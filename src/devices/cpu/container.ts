/** What Linux, or the container that it runs, withholds from this process. Elsewhere there are no such files. */
import { nodeModule } from '../../core/node.js';

/** A file's text, which is empty if it cannot be read. */
export type ReadText = (path: string) => string;

function readText(path: string): string {
  try {
    return process.platform === 'linux' ? nodeModule('fs').readFileSync(path, 'utf8') : '';
  } catch {
    return '';
  }
}

interface Mount {
  /** The folder of the file system that appears at `point`. */
  readonly root: string;
  readonly point: string;
  readonly type: string;
  /** The mount's, and its file system's. */
  readonly options: readonly string[];
}

/** In the order that they were made. proc_pid_mountinfo(5) gives the format. */
function mounts(read: ReadText): Mount[] {
  const unescaped = (path: string): string =>
    path.replace(/\\(\d{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
  const lines = read('/proc/self/mountinfo').matchAll(/^\S+ \S+ \S+ (\S+) (\S+) (\S+) .*?- (\S+) \S* (\S+)$/gm);
  return Array.from(lines, ([, root, point, own, type, shared]) => ({
    root: unescaped(root),
    point: unescaped(point),
    type,
    options: `${own},${shared}`.split(','),
  }));
}

/** The names that lead from `folder` down to `path`, if that is inside it. */
function stepsDown(folder: string, path: string): string[] | undefined {
  const [outer, inner] = [folder, path].map((whole) => whole.split('/').filter(Boolean));
  return outer.every((name, k) => name === inner[k]) ? inner.slice(outer.length) : undefined;
}

/** Whether libraries in a folder, given by its real path, cannot be loaded. */
export function isNoExec(folder: string, read: ReadText = readText): boolean {
  const above = mounts(read).filter(({ point }) => stepsDown(point, folder));
  const nearest = above.sort((a, b) => a.point.length - b.point.length).at(-1);
  return nearest?.options.includes('noexec') ?? false;
}

/** For each version of cgroups: this process's line in /proc/self/cgroup, and the files that hold a quota and its period. */
const CGROUPS: Partial<Record<string, { line: RegExp; files: string[] }>> = {
  cgroup: { line: /^\d+:(?:[^:]*,)?cpu(?:,[^:]*)?:(.*)$/m, files: ['cpu.cfs_quota_us', 'cpu.cfs_period_us'] },
  cgroup2: { line: /^0::(.*)$/m, files: ['cpu.max'] },
};

/**
 * The cores that this process's quota pays for: the least of its cgroup's and those above it. Threads past that many are
 * stopped for much of each period.
 */
export function quota(read: ReadText = readText): number {
  const groups = read('/proc/self/cgroup');
  let least = Infinity;
  for (const { root, point, type, options } of mounts(read)) {
    const version = CGROUPS[type];
    if (!version || (type === 'cgroup' && !options.includes('cpu'))) continue;
    let folder = point;
    for (const step of ['', ...(stepsDown(root, version.line.exec(groups)?.[1] ?? '') ?? [])]) {
      folder += step && `/${step}`;
      const texts = version.files.map((file) => read(`${folder}/${file}`));
      const [allowed, period] = texts.join(' ').split(/\s+/).map(Number);
      // With no quota, the first is `max` or -1.
      if (allowed > 0 && period > 0) least = Math.min(least, Math.ceil(allowed / period));
    }
  }
  return least;
}
