// The package's entry points. They are listed once, as the `paths` of tsconfig.json.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';

const { paths } = JSON.parse(readFileSync('tsconfig.json', 'utf8')).compilerOptions;

/** The source file of each specifier, such as `atomic-bucket/redis`. */
export const sourceOf = new Map(Object.entries(paths).map(([name, [source]]) => [name, resolve(source)]));

/** The source file of each entry point, by its name in `dist`. The root is `index`. */
export const entries = Object.fromEntries(
  [...sourceOf].map(([name, source]) => [name.split('/')[1] ?? 'index', source]),
);
