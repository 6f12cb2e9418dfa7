/** Makes the addons that are loaded from now on refuse views of outside memory, as they do in Electron. */
export function forbidViews() {
  const { dlopen } = process;
  process.dlopen = (...args) => {
    dlopen.apply(process, args);
    const { exports } = args[0] as { exports: object };
    Object.assign(exports, {
      view() {
        throw new Error('External buffers are not allowed');
      },
    });
  };
}
