import { describe, expect, test } from 'vitest';
import { checkExample, manualPages, testDocExamples } from './support/docs.js';

for (const page of manualPages()) testDocExamples(page);

describe.concurrent('the check of an example', () => {
  test('accepts comments that tell the truth', () =>
    checkExample(`
      for (const n of [1, 2]) console.log('%d.', n); // 1., 2.
      console.log({ url: 'http://a', at: Date.now() }); // { url: 'http://a', at: … }
      // An explanation.
      console.log('anything');`));

  test.each([
    ['a wrong comment', 'console.log(10); // 1'],
    ["another statement's output", 'console.log(1); // 2\nconsole.log(2); // 1'],
    ['a statement that never runs', 'if (false) console.log(1); // 1'],
    ['a warning', 'console.warn(1);'],
    ['a failure', 'process.exitCode = 1;'],
  ])('refuses %s', (_fault, source) => expect(checkExample(source)).rejects.toThrow());
});
