// Joins src/redis/lua into the one script that Redis runs, and writes it to src/redis/generated.
// Redis has no `require`, so the script gets one of its own, which builds a module only when it is asked for.
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';

const SOURCES = 'src/redis/lua';
const OUTPUT = 'src/redis/generated';

/** A file without its indentation, blank lines and comment lines. */
function codeOf(name) {
  const lines = readFileSync(`${SOURCES}/${name}.lua`, 'utf8').split('\n');
  return lines.map((line) => line.trim()).filter((line) => line !== '' && !line.startsWith('--'));
}

const constants = new Map(codeOf('constants').map((line) => line.split(' = ')));
const modules = readdirSync(SOURCES)
  .filter((file) => file.endsWith('.lua'))
  .map((file) => file.slice(0, -'.lua'.length))
  .filter((name) => name !== 'main' && name !== 'constants')
  .sort();

const script = [
  'local loaded',
  'local function require(name)',
  'loaded = loaded or {}',
  'if loaded[name] then return loaded[name] end',
  ...modules.flatMap((name) => [
    `if name == '${name}' then loaded[name] = (function()`,
    ...codeOf(name),
    'end)() end',
  ]),
  'return loaded[name]',
  'end',
  ...codeOf('main'),
]
  .join('\n')
  .replace(/\b[A-Z][A-Z_]+\b/g, (name) => constants.get(name) ?? name);

const exported = [
  ...constants,
  ['SCRIPT: string', JSON.stringify(script)],
  ['SCRIPT_SHA', `'${createHash('sha1').update(script).digest('hex')}'`],
];
mkdirSync(OUTPUT, { recursive: true });
writeFileSync(
  `${OUTPUT}/script.ts`,
  `// Written by scripts/build-lua.mjs.\n${exported.map(([name, value]) => `export const ${name} = ${value};\n`).join('')}`,
);
