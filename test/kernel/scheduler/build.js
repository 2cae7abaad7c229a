// Builds the test kernel: the real source, with a switch on each guard and a pause before each memory access.
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import binaryen from 'assemblyscript/binaryen';
import { compile } from '../../../assembly/compile.mjs';
import { GUARDS } from './guards.js';

const DECLARE_SWITCH = '\n@external("test", "isOff") declare function isOff(guard: i32): bool;\n';

/** The source of each file that has a guard, changed so that the guard can be switched off while the kernel runs. */
function sourcesWithSwitches() {
  const sources = new Map();
  for (const [number, [guard, edits]] of Object.entries(GUARDS).entries()) {
    for (const [file, text, replacement] of edits) {
      const path = resolve('assembly', file);
      const source = sources.get(path) ?? readFileSync(path, 'utf8') + DECLARE_SWITCH;
      if (!source.includes(text)) throw new Error(`${guard}: assembly/${file} no longer has "${text}"`);
      sources.set(path, source.replaceAll(text, replacement.replaceAll('OFF', `isOff(${number})`)));
    }
  }
  return sources;
}

/** Every atomic operation, every store of a number, and the vector loads that scan a group's fingerprints. */
const ACCESS =
  /\(([if]\d\d\.(?:atomic\.[\w.]+|store\w*)|v128\.load)(?: \$\w+)?(?: offset=(\d+))?(?: align=\d+)?\s/g;

/** A function that tells the scheduler of an access, and then makes it. */
function wrapperOf(operation) {
  const [type] = operation.split('.');
  const operands = operation.includes('load') ? [] : operation.includes('cmpxchg') ? [3, 4] : [3];
  const address = '(i32.add (local.get 1) (local.get 2))';
  return `(func $${operation} (param i32 i32 i32 ${operands.map(() => type).join(' ')})
    ${operation.includes('store') ? '' : `(result ${type})`}
    (call $access (local.get 0) ${address} (i32.const ${Math.sign(operands.length)}))
    (${operation} ${address} ${operands.map((index) => `(local.get ${index})`).join(' ')}))`;
}

/** Sends each access through its wrapper, with a number for its site, and exports a way to reset the globals. */
function instrument(text) {
  const operations = new Set();
  let sites = 0;
  const body = text.replace(ACCESS, (_, operation, offset = 0) => {
    operations.add(operation);
    return `(call $${operation} (i32.const ${sites++}) (i32.const ${offset}) `;
  });
  const resets = [...text.matchAll(/\(global (\S+) \(mut \w+\) (\(.+\))\)/g)].map(
    ([, name, value]) => `(global.set ${name} ${value})`,
  );
  return body
    .replace('(module', () => '(module (import "test" "access" (func $access (param i32 i32 i32)))')
    .replace(
      /\)\s*$/,
      () =>
        `${[...operations].map(wrapperOf).join('\n')} (func (export "resetGlobals") ${resets.join('\n')}))`,
    );
}

const FEATURES = [
  'Atomics',
  'SIMD128',
  'BulkMemory',
  'BulkMemoryOpt',
  'NontrappingFPToInt',
  'SignExt',
  'MutableGlobals',
];

/** Asyncify lets a call unwind from any access, and later carry on from there. */
function makePausable(binary) {
  const original = binaryen.readBinary(binary);
  const module = binaryen.parseText(instrument(original.emitText()));
  module.setFeatures(FEATURES.reduce((all, name) => all | binaryen.Features[name], 0));
  binaryen.setOptimizeLevel(0);
  binaryen.setPassArgument('asyncify-imports', 'test.access');
  module.runPasses(['asyncify', 'simplify-locals-nostructure', 'vacuum']);
  return module.emitBinary();
}

export async function buildTestKernel() {
  const sources = sourcesWithSwitches();
  const readFile = (name, folder) => {
    const path = resolve(folder, name);
    return sources.get(path) ?? (existsSync(path) ? readFileSync(path, 'utf8') : null);
  };
  const { binary } = await compile('assembly/index.ts', 'shared', { readFile });
  return new WebAssembly.Module(makePausable(binary));
}
