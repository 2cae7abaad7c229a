import { readFileSync } from 'node:fs';

const page = readFileSync(new URL('../../../docs/recipes.md', import.meta.url), 'utf8');

/** The code of a recipe in the manual, without the part that only tries it out. */
export function recipe(heading) {
  const [, code] = /^```[jt]s\n(.*?)^```/ms.exec(page.split(`\n## ${heading}\n`)[1]);
  return code.split('// Trying it out.')[0];
}
