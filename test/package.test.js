// The package as users get it: packed, and unpacked outside the project with no other package.
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { root, run, runNode } from './support/process.js';

const inProject = (path) => fileURLToPath(new URL(path, root));
const manifest = JSON.parse(readFileSync(inProject('package.json'), 'utf8'));
const subpaths = Object.keys(manifest.exports)
  .filter((path) => path !== './package.json')
  .map((path) => `atomic-bucket${path.slice(1)}`);
const folder = mkdtempSync(join(tmpdir(), 'atomic-bucket-package-'));
const [source, app, empty] = ['source', 'app', 'empty'].map((name) => join(folder, name));
const tarball = join(source, `atomic-bucket-${manifest.version}.tgz`);

beforeAll(async () => {
  // Packing in the project would run `prepare`, and rebuild the files that other tests are using.
  for (const path of [...manifest.files, 'README.md', 'LICENSE'])
    cpSync(inProject(path), join(source, path), { recursive: true });
  writeFileSync(join(source, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  await run('npm', ['pack'], { cwd: source });
  const installed = join(app, 'node_modules/atomic-bucket');
  for (const path of [installed, join(app, 'node_modules/@types'), empty])
    mkdirSync(path, { recursive: true });
  await run('tar', ['-xzf', tarball, '--strip-components=1', '-C', installed]);
  symlinkSync(inProject('node_modules/@types/node'), join(app, 'node_modules/@types/node'));
});

afterAll(() => rmSync(folder, { recursive: true }));

const USE =
  'const bucket = new TokenBucket(1, 1); console.log(bucket.tryAcquire() && !bucket.tryAcquire() ? "works" : "broken");';

test.each([
  ['app.mjs', `import { TokenBucket } from 'atomic-bucket'; for (const path of PATHS) await import(path);`],
  ['app.cjs', `const { TokenBucket } = require('atomic-bucket'); for (const path of PATHS) require(path);`],
])('%s loads every entry point, with no peer or Redis client installed', async (file, imports) => {
  writeFileSync(join(app, file), imports.replace('PATHS', JSON.stringify(subpaths)) + USE);
  expect(await runNode([file], { cwd: app })).toEqual({ stdout: 'works\n', stderr: '' });
});

test('the build and the manifest name the same entry points', () => {
  const { paths } = JSON.parse(readFileSync(inProject('tsconfig.json'), 'utf8')).compilerOptions;
  expect(subpaths).toEqual(Object.keys(paths));
  expect(Object.keys(manifest.typesVersions['*'])).toEqual(
    subpaths.slice(1).map((path) => path.split('/')[1]),
  );
});

test('the root entry loads one chunk, and no other package', async () => {
  const program = `require('atomic-bucket'); console.log(Object.keys(require.cache).join('\\n'));`;
  const { stdout } = await runNode(['-e', program], { cwd: app });
  expect(stdout.match(/(?<=node_modules.).*/g)).toEqual([
    'atomic-bucket/dist/index.cjs',
    'atomic-bucket/dist/chunks/core.cjs',
  ]);
});

test.each(['js', 'cjs'])('the .%s files hold each class once, and no top-level var', (extension) => {
  const files = readdirSync(inProject('dist'), { recursive: true }).filter(
    (file) => file.endsWith(`.${extension}`) && file !== 'cli.js',
  );
  const code = files.map((file) => readFileSync(inProject(`dist/${file}`), 'utf8')).join('\n');
  for (const name of ['TokenBucket', 'KeyedTokenBucket', 'RateLimitError']) {
    expect(code.split(`class ${name} `)).toHaveLength(2);
  }
  expect(code.match(/^var .*/gm)).toBeNull();
});

test('the command runs on what it bundles, whose licences ship with it', async () => {
  const dist = join(app, 'node_modules/atomic-bucket/dist');
  writeFileSync(join(app, 'log.csv'), 'time,note\n1710496800,"a, b"\n');
  const args = [join(dist, 'cli.js'), 'simulate', 'log.csv', '--quota', '1', '--per', 'day', '--json'];
  expect(JSON.parse((await runNode(args, { cwd: app })).stdout).admitted).toBe(1);
  expect(readFileSync(join(dist, 'cli.licenses.txt'), 'utf8')).toMatch(
    /papaparse.*Permission is hereby granted/s,
  );
  expect(manifest.dependencies).toBeUndefined();
  expect(Object.keys(manifest.scripts).filter((name) => name.endsWith('install'))).toEqual([]);
});

test('it installs beside Fastify 4 and prom-client 14, and brings no peer with it', async () => {
  const project = join(folder, 'older');
  const versions = { fastify: '4.29.0', 'prom-client': '14.2.0' };
  const dependencies = { 'atomic-bucket': `file:${tarball}` };
  for (const [name, version] of Object.entries(versions)) {
    mkdirSync(join(project, name), { recursive: true });
    writeFileSync(join(project, name, 'package.json'), JSON.stringify({ name, version }));
    dependencies[name] = `file:${name}`;
  }
  writeFileSync(join(project, 'package.json'), JSON.stringify({ dependencies }));
  await run('npm', ['install', '--offline', '--no-audit', '--cache', join(folder, 'cache')], {
    cwd: project,
  });
  const installed = readdirSync(join(project, 'node_modules')).filter((name) => !name.startsWith('.'));
  expect(installed).toEqual(Object.keys(dependencies));
});

test.each([
  ['a browser', { platform: 'browser' }],
  ['workerd', { platform: 'neutral', conditions: ['workerd', 'worker', 'browser'] }],
  ["Next.js's edge runtime", { platform: 'neutral', conditions: ['edge-light'] }],
])('a build for %s stops, and says that it needs Node', async (_target, options) => {
  for (const path of subpaths) {
    const stdin = { contents: `export { rateLimit } from '${path}';`, resolveDir: app };
    const building = build({ stdin, bundle: true, write: false, logLevel: 'silent', ...options });
    await expect(building).rejects.toThrow(
      /1 error:\n.*needs Node.js, and does not support browsers or edge/,
    );
  }
});

test('the types work from ESM and CJS, and refuse misuse', async () => {
  const program = `
    import { allOf, KeyedTokenBucket, LockedTokenBucket, Pacer, type SharedBucket, TokenBucket } from 'atomic-bucket';
    import { throttle } from 'atomic-bucket/stream';
    import { rateLimit as forHttp } from 'atomic-bucket/http';
    import { RedisTokenBucket } from 'atomic-bucket/redis';
    import { rateLimit as forWeb } from 'atomic-bucket/web';
    const bucket = new TokenBucket({ capacity: 5, rate: 2, per: 'minute' });
    const table = KeyedTokenBucket.attach(new KeyedTokenBucket(5, 2).share());
    export const both: SharedBucket[] = [bucket, new LockedTokenBucket(5, 2)];
    export const allowed: boolean = allOf(bucket, table.forKey('a'), new Pacer({ rate: 1 })).tryAcquire([1, 2, 3]);
    throttle(allOf(bucket, table.forKey(1)));
    // A library that emits declarations must be able to name the type of each of these.
    export const joint = allOf(bucket, table.forKey('a'));
    export const made = [table.forKey('a', [{ quota: 1, per: 'day' }]), table.stats(), bucket.share(), bucket.reserve()] as const;
    export const remote = new RedisTokenBucket({ client: null as never, name: 'a', quota: 1, per: 1, whenUnavailable: 'deny' }).forKey('a');
    export const listener = forHttp({ capacity: 1, rate: 1 }, () => {});
    export const handler = forWeb({ capacity: 1, rate: 1, key: () => 'a' }, () => new Response());
    // @ts-expect-error
    TokenBucket.attach(table.share());
    // @ts-expect-error
    allOf(table);
    // @ts-expect-error
    new TokenBucket({ capacity: 5, rate: 2, per: 'week' });`;
  const files = ['typed.mts', 'typed.cts'];
  for (const file of files) writeFileSync(join(app, file), program);
  const flags = ['--noEmit', '--declaration', '--strict', '--module', 'nodenext', '--types', 'node'];
  const { stdout } = await runNode([inProject('node_modules/typescript/bin/tsc'), ...flags, ...files], {
    cwd: app,
  }).catch((error) => error);
  expect(stdout).toBe('');
});

test.each(['esm', 'cjs'])('an app bundled to one %s file runs from an empty folder', async (format) => {
  const contents = `import { TokenBucket } from 'atomic-bucket'; import { throttle } from 'atomic-bucket/stream';
    import { RedisTokenBucket } from 'atomic-bucket/redis'; globalThis.kept = [throttle, RedisTokenBucket]; ${USE}`;
  const outfile = join(empty, format === 'esm' ? 'app.mjs' : 'app.cjs');
  const { warnings } = await build({
    stdin: { contents, resolveDir: app },
    bundle: true,
    minify: true,
    platform: 'node',
    format,
    outfile,
  });
  expect(warnings).toEqual([]);
  expect(await runNode([outfile], { cwd: empty })).toEqual({ stdout: 'works\n', stderr: '' });
});

test.each([
  ['publint', ['run', tarball, '--strict'], /All good/],
  ['attw', [tarball], /No problems found/],
])('%s finds no fault', async (tool, args, verdict) => {
  expect((await run(inProject(`node_modules/.bin/${tool}`), args)).stdout).toMatch(verdict);
});
