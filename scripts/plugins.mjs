// The Rollup plugins of the build.
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { build, transform } from 'esbuild';
import { sourceOf } from './entries.mjs';

const read = (path) => readFileSync(path, 'utf8');
const manifest = JSON.parse(read('package.json'));
const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });

/** Whether users have this module when the package runs, so that it must not be bundled. */
export function isExternal(specifier) {
  return isBuiltin(specifier) || installed.some((name) => `${specifier}/`.startsWith(`${name}/`));
}

/**
 * Strips the types from one file at a time. esbuild must not do the bundling too: it would turn top-level
 * constants into `var`, which V8 reloads on every use, and rename the classes that refer to themselves.
 */
export function typescript() {
  const tsconfigRaw = read('tsconfig.json');
  return {
    name: 'typescript',
    resolveId(specifier, importer) {
      if (!importer || !specifier.startsWith('.')) return sourceOf.get(specifier);
      return resolve(dirname(importer), specifier.replace(/\.js$/, '.ts'));
    },
    async transform(source, sourcefile) {
      if (!sourcefile.endsWith('.ts')) return null;
      return (await transform(source, { loader: 'ts', target: 'node20', sourcefile, tsconfigRaw })).code;
    },
    // Rollup's own stand-in asks `document` for the URL, which gives a wrong answer under jsdom.
    resolveImportMeta: (property, { format }) =>
      property === 'url' && format === 'cjs' ? "require('node:url').pathToFileURL(__filename).href" : null,
  };
}

/** Bundles the packages that only the command uses, and writes their licences beside it. */
export function commandPackages() {
  const PREFIX = '\0package:';
  const folders = new Set();
  return {
    name: 'command-packages',
    resolveId(specifier, importer) {
      if (!importer) return null;
      if (importer.startsWith(resolve('src/cli'))) return PREFIX + specifier;
      return this.error(`${importer} imports ${specifier}, which is neither a dependency nor a peer`);
    },
    async load(id) {
      if (!id.startsWith(PREFIX)) return null;
      const { outputFiles, metafile } = await build({
        entryPoints: [id.slice(PREFIX.length)],
        bundle: true,
        format: 'esm',
        platform: 'node',
        metafile: true,
        write: false,
      });
      for (const file of Object.keys(metafile.inputs)) {
        folders.add(file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)[0]);
      }
      return outputFiles[0].text;
    },
    generateBundle() {
      if (folders.size === 0) return;
      const source = [...folders].sort().map(licenceOf).join('\n\n');
      this.emitFile({ type: 'asset', fileName: 'cli.licenses.txt', source });
    },
  };
}

function licenceOf(folder) {
  const { name, version } = JSON.parse(read(join(folder, 'package.json')));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} has no licence file, so it cannot be bundled`);
  return `cli.js includes ${name} ${version}, under this licence:\n\n${read(join(folder, file))}`;
}
