// Runs the examples of the manual.
//
// Each `js` block is a whole ES module. It runs in an empty folder, which is also its `os.tmpdir()`, and must
// end by itself, with status 0 and nothing on standard error. One that names REDIS_URL gets a new Redis.
//
// A comment at the end of a `console.log` statement is all that the statement prints, and is checked:
//
//   console.log(bucket.tryAcquire()); // true
//   for (const n of [1, 2]) console.log(n); // 1, 2      The outputs of several runs are joined by commas.
//   console.log(decision); // { allowed: false, … }      An ellipsis stands for any text, such as a timing.
//
// Any run of white space counts as one space. Explanations go on a line of their own, above the statement.
import { readdirSync, readFileSync } from 'node:fs';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { isInstalled, startSingle } from '../../bench/lib/redis-servers.ts';
import { root, runScript } from './process.js';

/** Starts each line of output that belongs to a commented statement. */
const MARK = '\x1e';

const squeeze = (text) => text.replace(/\s+/g, ' ').trim();

/** The `console.log` statements that end in a comment, each with the place of its callee. */
function commentedLogs(source) {
  const file = ts.createSourceFile('example.js', source, ts.ScriptTarget.Latest, true);
  const logs = [];
  (function visit(node) {
    if (ts.isCallExpression(node) && node.expression.getText() === 'console.log') {
      const comment = /^[ ;,)}]*\/\/(.*)/.exec(source.slice(node.end))?.[1];
      if (comment) logs.push({ start: node.getStart(), end: node.expression.end, comment: squeeze(comment) });
    }
    ts.forEachChild(node, visit);
  })(file);
  return logs;
}

/** Makes each of `logs` print its index before its text. Line numbers stay as they are. */
function withMarks(source, logs) {
  const marked = logs.reduceRight(
    (text, { start, end }, index) => `${text.slice(0, start)}logAs(${index})${text.slice(end)}`,
    source,
  );
  return `${marked}
    import { format as formatLog } from 'node:util';
    function logAs(index) {
      return (...values) => console.log('\\n${MARK}' + JSON.stringify([index, formatLog(...values)]));
    }`;
}

function patternOf(comment) {
  const parts = comment.split('…').map((part) => part.replace(/[^\w\s]/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`);
}

/** Runs an example, and throws unless it ends cleanly and prints what its comments say. */
export async function checkExample(source, env = {}) {
  const logs = commentedLogs(source);
  const { stdout, stderr } = await runScript(withMarks(source, logs), { env, inOwnFolder: true });
  expect(stderr).toBe('');
  const printed = logs.map(() => []);
  for (const line of stdout.split('\n').filter((each) => each.startsWith(MARK))) {
    const [index, text] = JSON.parse(line.slice(MARK.length));
    printed[index].push(squeeze(text));
  }
  for (const [index, { comment }] of logs.entries()) {
    const output = printed[index].join(', ');
    if (!patternOf(comment).test(output)) expect(output, 'the output, against its comment').toBe(comment);
  }
}

async function checkWithRedis(source, skip) {
  if (!process.env.CI && !isInstalled('redis-server')) skip('redis-server is not on PATH');
  const server = await startSingle();
  try {
    await checkExample(source, { REDIS_URL: server.url });
  } finally {
    await server.stop();
  }
}

/** The README and every page under `docs`. */
export function manualPages() {
  const files = readdirSync(new URL('docs', root), { recursive: true });
  return ['README.md', ...files.filter((file) => file.endsWith('.md')).map((file) => `docs/${file}`)];
}

/** Makes a test of each `js` block on a page. */
export function testDocExamples(page) {
  const text = readFileSync(new URL(page, root), 'utf8');
  for (const { 1: source, index } of text.matchAll(/^ *```js\n(.*?)^ *```/gms)) {
    const line = text.slice(0, index).split('\n').length;
    test.concurrent(`the example at ${page}:${line} does as it says`, ({ skip }) =>
      source.includes('REDIS_URL') ? checkWithRedis(source, skip) : checkExample(source));
  }
}
