/** A browser without `using` has no `Symbol.dispose` either. This is the symbol that compilers use in its place. */
(Symbol as { dispose?: symbol }).dispose ??= Symbol.for('Symbol.dispose');

export {};
