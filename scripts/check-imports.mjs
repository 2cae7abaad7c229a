// Refuses import cycles, and imports that go against the layers. Imports of types count too.
// It checks the project in the working directory.
import { readdirSync, readFileSync } from 'node:fs';
import { posix, relative, sep } from 'node:path';
import ts from 'typescript';
import { sourceOf } from './entries.mjs';

/** What each layer stands on. It may import from those layers, and from whatever they may import. */
const STANDS_ON = {
  cli: ['adapters'],
  adapters: ['redis'],
  file: ['redis'],
  redis: ['index.ts'],
  'index.ts': ['memory'],
  memory: ['compose', 'kernel'],
  compose: ['waiting'],
  waiting: ['core'],
  kernel: ['core', 'assembly'],
  core: [],
  assembly: [],
};

const withSlashes = (path) => path.replaceAll(sep, '/');
const layerOf = (file) => (file.startsWith('src/') ? file.split('/')[1] : file.split('/')[0]);
const mayImport = (layer, other) =>
  layer === other || STANDS_ON[layer].some((next) => mayImport(next, other));

function importsOf(file) {
  return ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.flatMap(({ fileName }) => {
    if (sourceOf.has(fileName)) return withSlashes(relative('.', sourceOf.get(fileName)));
    if (!fileName.startsWith('.')) return [];
    return `${posix.join(posix.dirname(file), fileName).replace(/\.js$/, '')}.ts`;
  });
}

function* layerFaults(graph) {
  for (const [file, imports] of graph) {
    const layer = layerOf(file);
    if (!Object.hasOwn(STANDS_ON, layer)) {
      yield `${file} is in no layer`;
      continue;
    }
    for (const target of imports) {
      if (!mayImport(layer, layerOf(target))) yield `${file} must not import ${target}`;
    }
  }
}

function* cycles(graph) {
  const visited = new Set();
  function* visit(file, path) {
    if (path.includes(file)) yield `Import cycle: ${[...path.slice(path.indexOf(file)), file].join(' -> ')}`;
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of graph.get(file) ?? []) yield* visit(target, [...path, file]);
  }
  for (const file of graph.keys()) yield* visit(file, []);
}

const files = ['src', 'assembly']
  .flatMap((folder) =>
    readdirSync(folder, { recursive: true }).map((file) => `${folder}/${withSlashes(file)}`),
  )
  .filter((file) => file.endsWith('.ts'))
  .sort();
const graph = new Map(files.map((file) => [file, new Set(importsOf(file))]));
const faults = [...layerFaults(graph), ...cycles(graph)];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
