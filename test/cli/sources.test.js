// Logs as particular programs write them.
import { readFileSync } from 'node:fs';
import { clientKey } from 'atomic-bucket/http';
import Fastify from 'fastify';
import { describe, expect, test } from 'vitest';
import { jsonLines, logLine, NGINX_LOG, read, START, times } from './support.js';

/** `haproxy.log` is from HAProxy 2.6. `pino-http.jsonl` is from pino-http, less its headers and stack. */
const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');

async function keysOf(text, key, options) {
  const { requests, unreadable } = await read(text, { key, ...options });
  expect(unreadable.first).toBeUndefined();
  return requests.map((request) => request[1]);
}

const ALB =
  'https 2024-03-15T10:00:00.186641Z app/web/50dc6c495c0c9188 198.51.100.7:2817 10.0.0.1:80 0.000 0.001 0.000 ' +
  '200 200 34 366 "GET https://example.com:443/items?page=1 HTTP/1.1" "my agent/1.0" - - arn:aws:x "Root=1-58"\n' +
  'h2 2024-03-15T10:00:01.000001Z app/web/50dc6c495c0c9188 [2001:db8::7]:2817 - -1 -1 -1 ' +
  '503 - 34 0 "POST https://example.com:443/admin HTTP/2.0" "-" - - - "Root=1-59"\n';
const W3C_ROWS =
  '2024-03-15 10:00:00 198.51.100.7 GET /items 200\n2024-03-15 10:00:01 2001:db8::7 POST /admin 503\n';
const W3C_FIELDS = '#Fields: date time c-ip cs-method cs-uri-stem sc-status\n';
const IIS_START = '#Software: Microsoft Internet Information Services 10.0\n#Date: 2024-03-15 10:00:00\n';

describe('with no flag to describe it', () => {
  test.each([
    ['an AWS application load balancer', ALB],
    ['an AWS classic load balancer', ALB.replace(/^\w+ /gm, '')],
    ['CloudFront', `#Version: 1.0\n${W3C_FIELDS}${W3C_ROWS.replaceAll(' ', '\t')}`],
    ['IIS', IIS_START + W3C_FIELDS + W3C_ROWS],
  ])('the log of %s is read', async (_name, text) => {
    expect(await keysOf(text, 'client')).toEqual(['198.51.100.7', '2001:db8::/56']);
    expect(await keysOf(text, 'method')).toEqual(['GET', 'POST']);
    expect(await keysOf(text, 'path')).toEqual(['/items', '/admin']);
    expect(await keysOf(text, 'status')).toEqual(['200', '503']);
    expect((await read(text)).requests.map(([ms]) => Math.floor(ms / 1000))).toEqual([0, 1]);
  });

  test('IIS may change its columns when it restarts', async () => {
    const restart = `${IIS_START}#Fields: date time s-ip c-ip\n2024-03-15 10:00:02 10.0.0.1 192.0.2.9\n`;
    const keys = await keysOf(IIS_START + W3C_FIELDS + W3C_ROWS + restart, 'client');
    expect(keys).toEqual(['198.51.100.7', '2001:db8::/56', '192.0.2.9']);
  });

  test.each([
    ['through syslog', fixture('haproxy.log')],
    ['to standard output', fixture('haproxy.log').replace(/^.*?\]: /gm, '')],
  ])("HAProxy's log, written %s, is read", async (_name, text) => {
    expect(await keysOf(text, 'client')).toEqual(times(3, () => '127.0.0.1'));
    expect(await keysOf(text, 'path')).toEqual(['/items', '/admin', '/items']);
    expect(await keysOf(text, 'status')).toEqual(['200', '403', '200']);
  });
});

describe('--log-format', () => {
  const COMBINED = `log_format combined '$remote_addr - $remote_user [$time_local] '
    '"$request" $status $body_bytes_sent ' '"$http_referer" "$http_user_agent"';`;

  test.each(['client', 'user', 'method', 'path', 'status', 'bytes', 'referer', 'agent'])(
    "with nginx's own directive gives the same %s as no flag",
    async (key) => {
      // nginx does not escape the brackets in a user's name, so no layout can tell where that name ends.
      const log = readFileSync(NGINX_LOG, 'utf8').replace('[x]', 'x');
      expect(await keysOf(log, key, { logFormat: COMBINED })).toEqual(await keysOf(log, key));
    },
  );

  test.each([
    ['$time_local $key', '15/Mar/2024:10:00:00 +0000 a b', 'a b'],
    ['$msec $request $key $rest', '1710496800.000 GET / HTTP/1.1 a b', 'a'],
    ['$msec $upstream_addr $key', '1710496800.000 10.0.0.1:80, 10.0.0.2:80 a', 'a'],
    [`$time_iso8601\\t\${key}|(x)`, '2024-03-15T10:00:00Z\ta|(x) more', 'a'],
    ['$msec "$agent" "$key"', String.raw`1710496800 "x\" \"y" "a"`, 'a'],
    ['$month $day $msec $key', 'Mar  5 1710496800 a', 'a'],
  ])('%s reads %s', async (logFormat, line, key) => {
    expect((await read(line, { logFormat, key: '$key' })).requests).toEqual([[0, key, 1]]);
  });

  test.each([
    ['$remote_addr', undefined, 'no time field (name it with --time) among "remote_addr"'],
    ['$msec $host$uri', 'host', 'no field "host" among "msec", "host$uri"'],
    ['[$msec]', undefined, 'on line 1, it does not have the layout [$msec]'],
  ])('%s is refused, with the cause', (logFormat, key, message) =>
    expect(read('1710496800 a/b', { logFormat, key })).rejects.toThrow(message),
  );

  test('a long line that does not fit is refused without trying every way to split it', async () => {
    const logFormat = `$msec ${times(30, (at) => `$v${at}`).join(' ')} end`;
    await expect(read('a, b '.repeat(5000), { logFormat })).rejects.toThrow('does not have the layout');
  });

  test('is what an unknown layout is advised to use, and the advice works', async () => {
    const line = '2024-03-15 10:00:00,250 | 192.0.2.1 | GET /\n';
    await expect(read(line)).rejects.toThrow(/^(?!.*--time\b).*--log-format/);
    const { requests } = await read(line, { logFormat: '$date $time | $client | $request', key: 'client' });
    expect(requests).toEqual([[250, '192.0.2.1', 1]]);
  });
});

describe('addresses', () => {
  const ADDRESSES = [
    '2001:db8:0:1::1',
    '2001:DB8:0:1:0:0:0:2',
    '::ffff:192.0.2.1',
    '192.0.2.1:5000',
    '[2001:db8::1]:443',
  ];

  test('are grouped as the middleware groups them', async () => {
    const expected = ADDRESSES.map((address) => clientKey(address));
    expect(new Set(expected).size).toBe(2);
    expect(await keysOf(ADDRESSES.map((address) => logLine(0, address)).join(''), 'client')).toEqual(
      expected,
    );
    const records = jsonLines(ADDRESSES.map((address) => [0, address]));
    for (const name of ['client', 'ip', 'remoteAddress', 'remote_addr']) {
      expect(await keysOf(records.replaceAll('client', name), name)).toEqual(expected);
    }
  });

  test("stay apart in a field that is not a client's", async () => {
    const text = `time,upstream\n${START},10.0.0.1:80\n${START},10.0.0.1:81\n`;
    expect(await keysOf(text, 'upstream')).toEqual(['10.0.0.1:80', '10.0.0.1:81']);
  });

  test.each([
    [1, ['198.51.100.7', '2001:db8::/56', '10.0.0.1']],
    [2, ['198.51.100.7', '192.0.2.66', '10.0.0.1']],
  ])("in nginx's main format, the forwarded one behind %i proxies can be chosen", async (proxies, keys) => {
    const log = ['198.51.100.7', 'forged, 192.0.2.66, 2001:db8::7', '-']
      .map((forwarded) => logLine(0, '10.0.0.1').replace('\n', ` "-" "curl" "${forwarded}"\n`))
      .join('');
    for (const name of ['forwarded', 'http_x_forwarded_for']) {
      expect(await keysOf(log, name, { proxies })).toEqual(keys);
    }
  });
});

describe('a log with several lines for each request', () => {
  /** Reads a log that must be refused, and then again with the flags that the refusal names. */
  async function followAdvice(text, options) {
    const { message } = await read(text, options).catch((error) => error);
    expect(message).toContain('more lines than requests');
    const values = Array.from(message.matchAll(/--where "msg=(.*?)"/g), (match) => match[1]);
    return (await read(text, { ...options, where: new Map([['msg', values]]) })).requests;
  }

  test('from pino-http is refused, with a --where that counts each request once', async () => {
    const text = fixture('pino-http.jsonl');
    expect(await followAdvice(text)).toHaveLength(5);
    expect(await followAdvice(text, { key: 'req.remoteAddress' })).toHaveLength(5);
    expect(await followAdvice(text.replace(/.*"load.*\n/g, ''))).toHaveLength(5);
  });

  test('from Fastify is refused in the same way', async () => {
    let text = '';
    const app = Fastify({ logger: { stream: { write: (line) => (text += line) } } });
    app.get('/', () => 'ok');
    app.log.info('Server listening');
    for (let sent = 0; sent < 20; sent++) await app.inject('/');
    await app.close();
    expect(await followAdvice(text)).toHaveLength(20);
    expect(await followAdvice(text.replace(/.*\n/, ''))).toHaveLength(20);
    expect((await read(text, { key: 'req.remoteAddress' })).requests).toHaveLength(20);
  });

  test('is not mistaken for ids that start again after a restart', async () => {
    const once = fixture('pino-http.jsonl')
      .match(/.*responseTime.*\n/g)
      .join('');
    expect((await read(once + once.replace('errored', 'completed'))).requests).toHaveLength(10);
  });
});

describe('--where', () => {
  const TABLE = `time,method,status\n${START},GET,200\n${START},GET,404\n${START},PUT,200\n${START},POST,200\n`;
  const where = (conditions) => ({ where: new Map(Object.entries(conditions)) });

  test('needs every field to have one of its values', async () => {
    const options = where({ method: ['GET', 'PUT'], status: ['200'] });
    expect(await keysOf(TABLE, 'method', options)).toEqual(['GET', 'PUT']);
    expect(await keysOf(`Date,2024-03-16\nRows,4\n${TABLE}`, 'method', options)).toEqual(['GET', 'PUT']);
  });

  test('leaves out JSON lines that lack the field, however many come first', async () => {
    const text = `${'{"msg":"up"}\n'.repeat(60_000)}{"time":${START},"res":{"status":200}}\n`;
    const { requests, format, unreadable } = await read(text, where({ 'res.status': ['200'] }));
    expect([requests.length, format.leftOut, unreadable.count]).toEqual([1, 60_000, 0]);
  });

  test.each([
    [{ method: ['get'] }, 'no line has the values that --where asks for'],
    [{ verb: ['GET'] }, 'no field "verb" among "time", "method", "status"'],
  ])('%j says why nothing is left', (conditions, message) =>
    expect(read(TABLE, where(conditions))).rejects.toThrow(message),
  );
});
