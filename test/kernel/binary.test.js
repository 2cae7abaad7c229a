import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { HEAP_START, TEXT } from '../../assembly/contract.ts';
import { SHARED_MODULE, THREAD_MODULE } from '../../src/kernel/generated/binaries.ts';
import { run, runNode } from '../support/process.js';

const [CODE_SECTION, START_SECTION, DATA_SECTION] = [10, 8, 11];

function sectionIds(base64) {
  const bytes = Buffer.from(base64, 'base64');
  const ids = [];
  for (let at = 8; at < bytes.length; ) {
    ids.push(bytes[at++]);
    let size = 0;
    for (let shift = 0, more = true; more; shift += 7) {
      size |= (bytes[at] & 127) << shift;
      more = bytes[at++] > 127;
    }
    at += size;
  }
  return ids;
}

test('the shared module has no data or start function, which each new thread would run over live state', () => {
  const ids = sectionIds(SHARED_MODULE);
  expect(ids).toContain(CODE_SECTION);
  expect(ids).not.toContain(START_SECTION);
  expect(ids).not.toContain(DATA_SECTION);
});

// SipHash-1-3 of the bytes 0 to n - 1 under the key 00 to 0f, from the tests of Rust's siphasher crate.
test.each([
  [0, 'dcc40f055801acab'],
  [1, '93ca577df39bf4c9'],
  [2, '4dd4c74d029bcb82'],
  [7, '4011b19b987d92d3'],
  [8, '8e9a298d11959036'],
  [9, 'e43d066cb38ea425'],
  [15, '5699512a6dd820d3'],
  [16, '668b907d1add4fcc'],
  [63, 'a8b3bbb76290199d'],
])('the hash of %s bytes is the published one', (length, expected) => {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(THREAD_MODULE, 'base64')));
  new Uint8Array(exports.memory.buffer, TEXT).set(Array.from({ length: 64 }, (_, index) => index));
  const hash = exports.hashText(0x0706050403020100n, 0x0f0e0d0c0b0a0908n, length, 0);
  // Bit 31 is kept clear, to mark the slots of own limits.
  expect(hash).toBe(Buffer.from(expected, 'hex').readBigInt64LE() & ~(1n << 31n));
});

const MAKE =
  "new (require('atomic-bucket').KeyedTokenBucket)({ capacity: 1, rate: 1, per: 'day', maxKeys: 6e7 })";

test('without WebAssembly the error names the cause', async () => {
  await expect(runNode(['--jitless', '-e', MAKE])).rejects.toThrow(/needs WebAssembly.*--jitless/);
});

test.runIf(process.arch === 'x64')('without SSE4.1 the error names the cause', async () => {
  await expect(runNode(['--no-enable-sse4-1', '-e', MAKE])).rejects.toThrow(/needs a processor with SSE4\.1/);
});

test.runIf(process.platform === 'linux')('out of address space, the error names the way out', async () => {
  const limited = (flag, script) =>
    run('sh', ['-c', `ulimit -v 3000000; exec "$0" ${flag} -e "${script}"`, process.execPath]);
  // Newer versions of Node do without the trap handler by themselves when address space is short.
  if (process.versions.node.startsWith('20.')) {
    await expect(limited('', MAKE)).rejects.toThrow(
      /Under "ulimit -v", run Node with --disable-wasm-trap-handler/,
    );
  }

  // A large table starts in a small memory. Sharing it asks for the rest.
  const use = `const table = ${MAKE}; table.share(); console.log(table.tryAcquire('a'), table.tryAcquire('a'))`;
  const { stdout, stderr } = await limited('--disable-wasm-trap-handler', use);
  expect(stdout).toBe('true false\n');
  expect(stderr).toMatch(/refused a table its full memory.*A lower maxKeys than 60000000/);
});

test('no two fields of the page of globals overlap', () => {
  const read = (file) => readFileSync(new URL(`../../assembly/${file}`, import.meta.url), 'utf8');
  const numbersIn = (text) =>
    Object.fromEntries(
      [...text.matchAll(/^export const (\w+)[^=]*= (\d+);/gm)].map(([, name, at]) => [name, +at]),
    );
  const { MOST_PAUSED_LIMITS, ...globals } = numbersIn(read('layout.ts').split('// A limiter:')[0]);
  const fields = { ...globals, WALL_AT_ZERO: numbersIn(read('file/contract.ts')).WALL_AT_ZERO };
  const bytes = { SECRET: 16, PAUSED_LIMITS: 8 * MOST_PAUSED_LIMITS, WALL_AT_ZERO: 16 };
  const inOrder = Object.entries(fields).sort(([, one], [, other]) => one - other);
  expect(inOrder.length).toBeGreaterThan(15);
  for (const [index, [name, at]] of inOrder.entries()) {
    expect(at + (bytes[name] ?? 4), name).toBeLessThanOrEqual(inOrder[index + 1]?.[1] ?? HEAP_START);
  }
});
