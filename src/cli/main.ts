#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Failure, UsageError } from './errors.js';
import { printable, quote } from './output/text.js';
import { plan } from './plan.js';
import { simulate } from './simulate.js';

const HELP = `Choose a rate limit from real traffic.

Usage:
  atomic-bucket simulate [FILE] --capacity N --rate N   Replay a log through a limit
  atomic-bucket plan --peak N [--nodes N]               Recommend a limit from a load test
  atomic-bucket --version

Add --help to a command to see its options.`;

async function run([command, ...args]: string[]): Promise<string> {
  if (command === 'simulate') return simulate(args);
  if (command === 'plan') return plan(args);
  if (command === '--version' || command === '-v') {
    return createRequire(import.meta.url)('atomic-bucket/package.json').version;
  }
  if ([undefined, 'help', '--help', '-h'].includes(command)) return HELP;
  throw new UsageError(`Unknown command ${quote(command)}; the commands are simulate and plan`);
}

try {
  console.log(await run(process.argv.slice(2)));
} catch (error) {
  if (!(error instanceof Failure)) throw error;
  console.error(`atomic-bucket: ${printable(error.message)}`);
  process.exitCode = error.exitCode;
}
