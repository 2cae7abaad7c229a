import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { root, runScript } from './process.js';

/** Makes a test of each `js` block on a page: a whole program, which must end by itself and cleanly. */
export function testDocExamples(page, env = () => ({})) {
  const text = readFileSync(new URL(page, root), 'utf8');
  for (const block of text.matchAll(/^```js\n(.*?)^```/gms)) {
    const line = text.slice(0, block.index).split('\n').length;
    test(`the example at ${page}:${line} runs`, async () => {
      const { stderr } = await runScript(block[1], { env: env() });
      expect(stderr).toBe('');
    });
  }
}
