import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { root, run, runNode } from '../support/process.js';
import {
  COMMAND,
  cli,
  jsonLines,
  logLine,
  NGINX_LOG,
  START,
  scratchFile,
  simulate,
  times,
} from './support.js';

const LIMIT = '--capacity 5 --rate 1';
const nginxLog = readFileSync(NGINX_LOG);

describe('the built-in spike', () => {
  test('shows the burst kept, the burst lost, and the double burst at an edge', async () => {
    const { admitted, denied, compare } = await simulate('--capacity 300 --rate 100 --compare');
    // The full bucket, what it gains until the spike's last request, and all that follows.
    expect({ admitted, denied }).toEqual({ admitted: 300 + 499 + 750, denied: 4000 - 799 });
    expect(compare.map(({ algorithm, busiestSecond }) => [algorithm, busiestSecond.requests])).toEqual([
      ['token bucket', 399],
      ['leaky bucket', 100],
      ['fixed window', 200],
      ['sliding window', 100],
    ]);
  });

  test('meets the edge of a longer window too', async () => {
    const { compare } = await simulate('--capacity 10 --rate 60 --per minute --compare');
    expect(compare.slice(2).map(({ admitted }) => admitted)).toEqual([120, 60]);
  });

  test('plays when a parent holds standard input open and silent', async () => {
    const { stdout } = await runNode([COMMAND, 'simulate', ...LIMIT.split(' ')]);
    expect(stdout).toContain('the built-in spike');
  });
});

test('a log with keys and costs gives the answers of the textbook algorithm', async () => {
  const requests = times(5000, (at) => [at * 7 + (at % 5), `k${(at * at) % 13}`, 1 + (at % 3)]);
  const buckets = new Map();
  const denials = new Map();
  for (const [ms, key, cost] of requests) {
    const last = buckets.get(key) ?? { thousandths: 8000, ms };
    const held = Math.min(8000, last.thousandths + (ms - last.ms) * 20);
    const fits = held >= cost * 1000;
    buckets.set(key, { thousandths: fits ? held - cost * 1000 : held, ms });
    if (!fits) denials.set(key, (denials.get(key) ?? 0) + 1);
  }
  const result = await simulate('--capacity 8 --rate 1200 --per 60000 --by client', jsonLines(requests));
  expect(denials.size).toBeGreaterThan(3);
  expect(new Map(result.keys.mostLimited.map(({ key, denied }) => [key, denied]))).toEqual(denials);
  expect(result.admitted).toBe([...denials.values()].reduce((left, denied) => left - denied, 5000));
  expect(result.timeline.admitted.reduce((total, count) => total + count)).toBe(result.admitted);
});

describe('a quota', () => {
  const MINUTE = 60_000;
  const bursts = (starts) => jsonLines(starts.flatMap((start) => times(5, (at) => [start + at, 'ann'])));

  test.each([
    ['', 9],
    ['--rolling', 6],
    ['--block 30000', 6],
    ['--block Infinity', 3],
  ])(
    'of 3 a minute, with %j, admits %i of three bursts, two of them around an edge',
    async (flags, admitted) => {
      const log = bursts([MINUTE - 10, MINUTE, 3 * MINUTE]);
      expect(await simulate(`--quota 3 --per minute --by client ${flags}`, log)).toMatchObject({ admitted });
    },
  );

  test('of a month ends with the calendar month', async () => {
    const april = Date.UTC(2024, 3) - START;
    const result = await simulate('--quota 3 --per month', bursts([0, april - 10, april]));
    expect(result).toMatchObject({ admitted: 6, limit: { quota: 3, per: 'month' } });
  });

  test('is named in the report, and compared with the other three', async () => {
    const { stdout } = await cli('simulate --quota 100 --per second --rolling --block 500 --compare');
    expect(stdout).toContain('rolling window, quota 100 per second, then a block of 500 ms');
    expect(stdout.match(/(?<=Admitted by the )\w+/g)).toEqual(['sliding', 'token', 'leaky', 'fixed']);
  });
});

test('--where and --log-format choose the lines and their layout', async () => {
  const input = ['GET', 'PUT', 'POST', 'GET'].map((method) => `${START} ${method}\n`).join('');
  const more = ['--log-format', '$msec $request_method'];
  const { stdout } = await cli(`simulate - ${LIMIT} --where method=GET --where method=PUT`, { input, more });
  expect(stdout).toMatch(/Offered +3 .*Left out by --where: 1 line\./s);
});

test('--no-spread plays a whole second at once', async () => {
  const log = logLine(0).repeat(10);
  expect((await simulate('--capacity 2 --rate 10', log)).admitted).toBe(10);
  expect((await simulate('--capacity 2 --rate 10 --no-spread', log)).admitted).toBe(2);
});

test('a log that spans nineteen years is replayed to the millisecond', async () => {
  const far = 9.5 * 365 * 86_400_000;
  const log = jsonLines([-far, 0, 1, 2, far, far + 999, far + 1000].map((ms) => [ms]));
  expect(await simulate('--capacity 1 --rate 1', log)).toMatchObject({ admitted: 4, denied: 3 });
});

test("the machine's time zone changes nothing", async () => {
  const log = 'time\n2024-03-10 02:30:00\n';
  const { start } = await simulate(LIMIT, log, { env: { TZ: 'America/New_York' } });
  expect(start).toBe('2024-03-10T02:30:00.000Z');
});

test('a file, a gzipped file of any name, and a slow pipe give one result', async () => {
  const zipped = Buffer.concat([gzipSync(nginxLog.subarray(0, 999)), gzipSync(nginxLog.subarray(999))]);
  const file = scratchFile('access log.2', zipped);
  const pipe = `(sleep 1; cat "$2") | "$0" "$1" simulate ${LIMIT} --json`;
  const [expected, ...others] = await Promise.all([
    cli(`simulate ${LIMIT} --json`, { more: [NGINX_LOG] }),
    cli(`simulate ${LIMIT} --json`, { more: [file] }),
    cli(`simulate - ${LIMIT} --json`, { input: zipped }),
    run('sh', ['-c', pipe, process.execPath, COMMAND, file]),
  ]);
  expect(JSON.parse(expected.stdout).offered).toBe(38);
  for (const { stdout } of others) expect(stdout).toBe(expected.stdout);
});

test('unreadable lines are reported with the first, in both outputs', async () => {
  const input = `${logLine(0)}junk\nmore junk\n`;
  const message = /2 lines could not be read.*line 2.*\n +junk/;
  expect((await cli(`simulate - ${LIMIT}`, { input })).stdout).toMatch(message);
  const { stdout, stderr, status } = await cli(`simulate - ${LIMIT} --json`, { input });
  expect(JSON.parse(stdout).input).toMatchObject({
    unreadable: 2,
    firstUnreadable: { line: 2, text: 'junk' },
  });
  expect(stderr).toMatch(message);
  expect(status).toBe(0);
});

test('text from a log never reaches the terminal as control codes', async () => {
  const key = 'a\x1b]0;title\x07\x9b2J\u202e\r\nb';
  const input = `${jsonLines(times(9, () => [1, key]))}{\x1b[2J\x9b\n`;
  const [report, data, refusal] = await Promise.all([
    cli(`simulate ${LIMIT} --by client`, { more: [scratchFile('\x1b[2J.log', input)] }),
    cli(`simulate - ${LIMIT} --by client --json`, { input }),
    cli(`simulate - ${LIMIT}`, { input: '\x1b[2J\x9b' }),
  ]);
  for (const output of [report.stdout, data.stdout, data.stderr, refusal.stderr]) {
    expect(output).toContain('\\u001b');
    expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(JSON.parse(data.stdout).keys.mostLimited).toEqual([{ key, denied: 4 }]);
});

test('a log far larger than the heap is replayed', async () => {
  const padding = 'x'.repeat(200);
  const rows = times(300_000, (at) => `${START + at},a-long-client-name-${at >> 3},${padding}\n`);
  const options = { flags: ['--max-old-space-size=40'] };
  const result = await simulate(`${LIMIT} --by client`, `time,client,note\n${rows.join('')}`, options);
  expect(result).toMatchObject({
    admitted: 187_500,
    denied: 112_500,
    keys: { limited: 37_500, crowded: false },
  });
});

test('--compare keeps nothing on the heap for the requests in a window', async () => {
  const rows = times(150_000, (at) => `${START + at},client-number-${at}\n`);
  const options = { flags: ['--max-old-space-size=40'] };
  const flags = `${LIMIT} --per day --by client --compare --reorder 10`;
  const { compare } = await simulate(flags, `time,client\n${rows.join('')}`, options);
  expect(compare.map(({ admitted }) => admitted)).toEqual(times(4, () => 150_000));
});

test.each([
  ['simulate --quota 5', 2, 'quota needs per'],
  [`simulate ${LIMIT} --quota 5 --per day`, 2, 'quota cannot be set beside rate'],
  [`simulate ${LIMIT} --rolling`, 2, '--quota is required'],
  [`simulate ${LIMIT} --block soon`, 2, 'blockMs'],
  [`simulate ${LIMIT} --where status`, 2, '--where must be FIELD=VALUE'],
  ['replay', 2, 'Unknown command "replay"'],
  ['simulate --rate 1', 2, '--capacity is required'],
  ['simulate --capacity ten --rate 1', 2, '--capacity must be a number above 0; got "ten"'],
  [`simulate ${LIMIT} --per week`, 2, "per must be 'second', 'minute'"],
  [`simulate ${LIMIT} --burst 3`, 2, "'--burst'"],
  [`simulate ${LIMIT} --time-format iso`, 2, 'must be one of dmy, mdy'],
  [`simulate ${LIMIT} --by client`, 2, '--by needs a log'],
  [`simulate ${LIMIT} a.log b.log`, 2, 'reads one file'],
  [`simulate ${LIMIT} - --by tenant`, 2, 'no field "tenant" among "client", "user"', logLine(0)],
  [`simulate ${LIMIT} no-such.log`, 1, 'no such file'],
  [`simulate ${LIMIT} .`, 1, 'directory'],
  [`simulate ${LIMIT} -`, 1, 'it is empty'],
  [`simulate ${LIMIT} -`, 1, 'damaged or cut short', gzipSync(nginxLog).subarray(0, -20)],
])('%s ends with status %i and says %s', async (args, status, message, input) => {
  const result = await cli(args, { input });
  expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringContaining(message) });
  expect(result.stderr).toMatch(/^atomic-bucket: .*\n$/);
});

test('has help and a version', async () => {
  const { version } = JSON.parse(readFileSync(new URL('package.json', root), 'utf8'));
  const results = await Promise.all(['--version', '', 'plan -h', 'simulate --help'].map((args) => cli(args)));
  const expected = [version, 'atomic-bucket plan', '--nodes N', '--compare'];
  expect(results.map(({ stdout }) => stdout)).toEqual(expected.map((text) => expect.stringContaining(text)));
});
