// Runs the AssemblyScript compiler.
import { Node, NodeKind } from 'assemblyscript';
import asc from 'assemblyscript/asc';

/**
 * @typedef {object} Signature
 * @property {string} file
 * @property {string} name
 * @property {{ name: string, type: string }[]} parameters
 * @property {string} result
 */

/** Applies `@inline` from a function's doc comment: as a decorator, no TypeScript linter could parse it. */
function inlineIfAsked(node, text) {
  if (!/@inline\s+\*\/\s+(export )?$/.test(text.slice(0, node.range.start))) return;
  const name = Node.createIdentifierExpression('inline', node.range);
  node.decorators = [Node.createDecorator(name, null, node.range)];
}

/** @returns {Signature} */
function signatureOf({ name, signature }, file) {
  const typeName = (type) => type.name.identifier.text;
  const parameters = signature.parameters.map(({ name, type }) => ({
    name: name.text,
    type: typeName(type),
  }));
  return { file, name: name.text, parameters, result: typeName(signature.returnType) };
}

/**
 * @param {string} entry
 * @param {string} target One of those in `asconfig.json`.
 * @param {object} [hooks] More options for the compiler's `main`, such as `readFile`.
 * @returns {Promise<{ binary: Uint8Array, signatures: Signature[] }>} The module, and all its functions.
 */
export async function compile(entry, target, hooks = {}) {
  let binary = new Uint8Array();
  const signatures = [];
  const afterParse = ({ sources }) => {
    for (const { statements, text, internalPath } of sources.filter(({ isLibrary }) => !isLibrary)) {
      for (const node of statements.filter(({ kind }) => kind === NodeKind.FunctionDeclaration)) {
        inlineIfAsked(node, text);
        signatures.push(signatureOf(node, internalPath));
      }
    }
  };
  const { error } = await asc.main([entry, '--target', target, '--outFile', 'binary'], {
    stderr: process.stderr,
    transforms: [{ afterParse }],
    writeFile(_name, contents) {
      binary = contents;
    },
    ...hooks,
  });
  if (error) throw error;
  return { binary, signatures };
}
