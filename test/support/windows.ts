/**
 * Node for Windows, under Wine. No package of ours has a recent compiler that runs there, so a small Windows program
 * stands for one, and hands its arguments and its input to a cross compiler.
 */
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const MINGW = 'x86_64-w64-mingw32-gcc';

/** The path of node.exe. */
export const windowsNode = process.env.LACUNA_TEST_WINDOWS_NODE;

export const windowsPath = (path: string) => `Z:${path.replaceAll('/', '\\')}`;

/** Wine starts a Linux program, but can neither wait for it nor give it a pipe. So all goes through files. */
const RELAY = String.raw`
#include <fcntl.h>
#include <stdio.h>
#include <windows.h>

static char base[1000], path[1100];
static FILE *part(const char *kind, const char *mode) { sprintf(path, "Z:%s.%s", base, kind); return fopen(path, mode); }
static void pour(FILE *from, FILE *to) { for (int c; (c = getc(from)) != EOF;) putc(c, to); fclose(from); fclose(to); }

int main(int count, char **words) {
  sprintf(base, "%s/%lu-%llu", FOLDER, GetCurrentProcessId(), GetTickCount64());
  _setmode(0, _O_BINARY);
  pour(stdin, part("in", "wb"));
  FILE *script = part("sh", "wb"), *status;
  fprintf(script, "b='%s'; PATH=/usr/bin:/bin TMPDIR='%s' %s", base, FOLDER, COMMAND);
  for (int k = 1; k < count; k++) fprintf(script, " '%s'", words[k]);
  fprintf(script, " <$b.in >$b.out 2>$b.err; echo $? >$b.new; /bin/mv $b.new $b.status");
  fclose(script);
  sprintf(path, "sh %s.sh", base);
  CreateProcessA("Z:\\bin\\sh", path, 0, 0, 0, 0, 0, 0, &(STARTUPINFOA){sizeof(STARTUPINFOA)}, &(PROCESS_INFORMATION){0});
  while (!(status = part("status", "rb"))) Sleep(10);
  pour(part("out", "rb"), stdout);
  pour(part("err", "rb"), stderr);
  return getc(status) != '0';
}`;

/** Makes a new folder, with a Windows program called `name` in it that runs `command`. */
export function relayCompiler(folder: string, name: string, command: string) {
  mkdirSync(folder, { recursive: true });
  const settings = [`-DFOLDER="${folder}"`, `-DCOMMAND="${command}"`];
  execFileSync(MINGW, [...settings, '-xc', '-', '-o', join(folder, `${name}.exe`)], { input: RELAY });
  return folder;
}

/** What a script prints. It goes through a file, since Node under Wine cannot write to a pipe. */
export async function runOnWindows(cwd: string, args: string[], env: Record<string, string> = {}) {
  const path = join(cwd, `${randomUUID()}.txt`);
  const output = openSync(path, 'w');
  const child = spawn('wine', [windowsNode!, ...args], {
    cwd,
    env: { ...process.env, WINEDEBUG: '-all', WINEPATH: '', LACUNA_CC: '', LACUNA_CACHE_DIR: '', ...env },
    stdio: ['ignore', output, output],
  });
  closeSync(output);
  const [status] = await once(child, 'exit');
  const text = readFileSync(path, 'utf8');
  if (status !== 0) throw new Error(`Node ended with status ${status}: ${text}`);
  return text;
}
