// Compiles both WebAssembly modules, and writes their bytes and the kernel's signatures as TypeScript.
import { mkdirSync, writeFileSync } from 'node:fs';
import { compile } from './compile.mjs';

const FOLDER = 'src/kernel/generated';
/** How JavaScript sees the kernel's types. A boolean goes in as either, and comes out as 0 or 1. */
const TYPES = { i64: 'bigint', u64: 'bigint', void: 'void' };

/** @param {import('./compile.mjs').Signature} signature */
function declare({ name, parameters, result }, boolIn, boolOut) {
  const typeOf = (type, bool) => (type === 'bool' ? bool : (TYPES[type] ?? 'number'));
  const list = parameters.map((parameter) => `${parameter.name}: ${typeOf(parameter.type, boolIn)}`);
  return `  ${name}(${list.join(', ')}): ${typeOf(result, boolOut)};`;
}

const shared = await compile('assembly/index.ts', 'shared');
const thread = await compile('assembly/thread/index.ts', 'thread');
const exported = WebAssembly.Module.exports(new WebAssembly.Module(shared.binary)).map(({ name }) => name);
const base64 = ({ binary }) => Buffer.from(binary).toString('base64');
const lines = (...all) => `${all.flat().join('\n')}\n`;

mkdirSync(FOLDER, { recursive: true });
writeFileSync(
  `${FOLDER}/binaries.ts`,
  lines(
    `export const SHARED_MODULE: string = '${base64(shared)}';`,
    `export const THREAD_MODULE: string = '${base64(thread)}';`,
  ),
);
writeFileSync(
  `${FOLDER}/signatures.ts`,
  lines(
    'export interface Kernel {',
    shared.signatures
      .filter(({ name, file }) => exported.includes(name) && !file.endsWith('facade'))
      .map((signature) => declare(signature, 'boolean | number', 'number')),
    '}',
    'export interface Facade {',
    shared.signatures
      .filter(({ file }) => file.endsWith('facade'))
      .map((signature) => declare(signature, 'number', 'boolean')),
    '}',
  ),
);
