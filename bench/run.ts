import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';

const folder = new URL('suites/', import.meta.url);
const suites = readdirSync(folder)
  .filter((file) => file.endsWith('.js'))
  .map((file) => file.slice(0, -'.js'.length));
const [name, ...rest] = process.argv.slice(2);

if (name !== undefined && !suites.includes(name)) {
  console.error(`There is no suite "${name}". The suites are: ${suites.join(', ')}`);
  process.exit(2);
}

const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, ${memory}, ${process.platform} ${process.arch}, Node ${process.version}`,
);
for (const suite of name === undefined ? suites : [name]) {
  const file = fileURLToPath(new URL(`${suite}.js`, folder));
  const { status } = spawnSync(process.execPath, ['--expose-gc', file, ...rest], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
