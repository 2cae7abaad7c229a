// Compiles both WebAssembly modules and inlines their bytes as a TypeScript file.
import { mkdirSync, writeFileSync } from 'node:fs';
import { Node, NodeKind } from 'assemblyscript';
import asc from 'assemblyscript/asc';

/** Applies `@inline` from a function's doc comment: as a decorator, no TypeScript linter could parse it. */
const inlineFromComments = {
  /** @param {import('assemblyscript').Parser} parser */
  afterParse({ sources }) {
    for (const { isLibrary, statements, text } of sources) {
      for (const node of isLibrary ? [] : statements) {
        if (node.kind !== NodeKind.FunctionDeclaration) continue;
        if (!/@inline\s+\*\/\s+(export )?$/.test(text.slice(0, node.range.start))) continue;
        const name = Node.createIdentifierExpression('inline', node.range);
        node.decorators = [Node.createDecorator(name, null, node.range)];
      }
    }
  },
};

/**
 * @param {string} entry
 * @param {string} target
 * @returns {Promise<string>} The module's bytes, in base64.
 */
async function compile(entry, target) {
  let binary = new Uint8Array();
  const { error } = await asc.main([entry, '--target', target, '--outFile', 'binary'], {
    stderr: process.stderr,
    transforms: [inlineFromComments],
    writeFile(_name, contents) {
      binary = contents;
    },
  });
  if (error) throw error;
  return Buffer.from(binary).toString('base64');
}

const shared = await compile('assembly/index.ts', 'shared');
const thread = await compile('assembly/thread/index.ts', 'thread');
mkdirSync('src/kernel/generated', { recursive: true });
writeFileSync(
  'src/kernel/generated/binaries.ts',
  `export const SHARED_MODULE: string = '${shared}';\nexport const THREAD_MODULE: string = '${thread}';\n`,
);
