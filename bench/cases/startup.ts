import { createRequire } from 'node:module';

// This case imports no helper, so that nothing is loaded on a contender's behalf.
const { name, format } = JSON.parse(process.argv[2]);
const require = createRequire(import.meta.url);
const start = performance.now();
const { TokenBucket } = format === 'esm' ? await import(name) : require(name);
if (name === 'atomic-bucket') new TokenBucket(5, 2);
process.stdout.write(String(performance.now() - start));
