// `node mingw.js FOLDER` puts a gcc.exe for Wine in a new folder, and prints the folder's path on Windows.
import { MINGW, relayCompiler, windowsPath } from '../support/windows.js';

console.log(windowsPath(relayCompiler(process.argv[2], 'gcc', MINGW)));
