import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import Papa from 'papaparse';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { logLine, NGINX_LOG, read, START, times } from './support.js';

const BY_CLIENT = { key: 'client' };
const REQUESTS = [
  [0, 'ann', 1],
  [1000, 'José', 2.5],
  [2000, 'ann', 1200],
];
const CSV = `time,client,cost
2024-03-15T10:00:00Z,ann,1
2024-03-15T10:00:01Z,José,2.5
2024-03-15T10:00:02Z,ann,1200
`;
const JSON_LINES = `{"time":"2024-03-15T10:00:00Z","client":"ann"}
{"time":"2024-03-15T10:00:01Z","client":"José","cost":2.5}
{"time":"2024-03-15T10:00:02Z","client":"ann","cost":1200}
`;
const eachLine = (change) => (text) => text.replace(/^.+$/gm, change);

async function expectClean(text, options = BY_CLIENT) {
  const { requests, unreadable } = await read(text, options);
  expect(unreadable.first).toBeUndefined();
  expect(requests).toEqual(REQUESTS);
}

describe.each([
  ['CSV', CSV],
  ['JSON Lines', JSON_LINES],
  [
    'an access log',
    REQUESTS.map(([ms, key, cost]) => logLine(ms / 1000, key).replace(/5\n/, `${cost}\n`)).join(''),
    'bytes',
  ],
])('%s reads the same with', (_name, text, cost) => {
  test.each([
    ['no change', (same) => same],
    ['CRLF', (clean) => clean.replaceAll('\n', '\r\n')],
    ['CR', (clean) => clean.replaceAll('\n', '\r')],
    ['mixed line ends', (clean) => clean.replace('\n', '\r\n')],
    ['no last line end', (clean) => clean.trimEnd()],
    ['a byte-order mark', (clean) => `\ufeff${clean}`],
    ['NUL bytes first, as after copytruncate', (clean) => '\0'.repeat(100) + clean],
    ['blank lines', (clean) => `\n${clean.replaceAll('\n', '\n \n\n')}`],
    ['spaces around lines', eachLine(' $& ')],
  ])('%s', (_change, change) => expectClean(change(text), { ...BY_CLIENT, cost }));

  test('its bytes in chunks of any size', async () => {
    const bytes = Buffer.from(`\ufeff${text}oops\n`.replaceAll('\n', '\r\n'));
    for (let size = 1; size < 12; size++) {
      const chunks = times(Math.ceil(bytes.length / size), (at) =>
        bytes.subarray(at * size, (at + 1) * size),
      );
      const { requests, unreadable } = await read(chunks, { ...BY_CLIENT, cost });
      expect(requests).toEqual(REQUESTS);
      expect(unreadable.first.line).toBe(text.split('\n').length);
    }
  });
});

test('20 MB of NUL bytes before a log change nothing', () =>
  expectClean([...times(320, () => Buffer.alloc(65_536)), Buffer.from(CSV)]));

describe('CSV', () => {
  const quoted = eachLine((line) => `"${line.replaceAll(',', '","')}"`)(CSV);

  test.each([
    ['semicolons and decimal commas', CSV.replaceAll(',', ';').replace('2.5', '2,5')],
    ['tabs and an unnamed first column', eachLine('\t$&')(CSV.replaceAll(',', '\t'))],
    ['bars', CSV.replaceAll(',', '|')],
    ['every value quoted', quoted],
    ['a byte-order mark before a quote', `\ufeff${quoted}`],
    ['spaces after separators', quoted.replaceAll(',', ', ')],
    ['another letter case', CSV.replace('time,client,cost', 'Time Stamp,CLIENT ,Cost')],
    ['a title', `Requests, by "hour\n\n${CSV}`],
    ['export details that name a date', `sep=,\nDate,2024-03-16\nRows,3\n${CSV}`],
    ['rows of bare separators', `${CSV},,\n,,\n`],
    ['a separator after each row', CSV.replace(/\d$/gm, '$&,')],
    ['columns in another order', eachLine((line) => line.split(',').reverse().join())(CSV)],
    ['a date column and a time column', CSV.replace('time', 'date,time').replaceAll('T', ',')],
    ['line breaks in a value', eachLine('$&,"a ""b"",\n\nc"')(CSV).replace(/,"a[^c]*c"/, ',note')],
    ['decomposed accents', CSV.normalize('NFD')],
  ])('reads the same with %s', (_name, text) => expectClean(text));

  test('takes the columns that are named', () =>
    expectClean(CSV.replace('time,client,cost', 'At,User ID,Tokens'), {
      time: 'at',
      key: 'user_id',
      cost: 'tokens',
    }));

  test('a first row that holds the word "time" is no header', async () => {
    const { requests } = await read(CSV.replace('ann', 'time'), BY_CLIENT);
    expect(requests[0]).toEqual([0, 'time', 1]);
  });

  test.each([3, 1500])('a stray quote costs its own line only, with %i rows after it', async (rows) => {
    const text = `time,client\n${START},a\n${START},"b\n${`${START},c\n`.repeat(rows)}`;
    for (const [ending, extra] of [
      ['', 0],
      [`${START},"d"\n`, 1],
    ]) {
      const { requests, unreadable } = await read(text + ending, BY_CLIENT);
      expect(requests).toHaveLength(1 + rows + extra);
      expect(unreadable).toMatchObject({
        count: 1,
        first: { line: 3, reason: expect.stringContaining('quote') },
      });
    }
  });

  test.each(['a","b', '"a', 'a",""b'])(
    'rows that end in %s are each read a few times at most',
    async (end) => {
      const parsers = vi.spyOn(Papa, 'Parser');
      onTestFinished(() => parsers.mockRestore());
      const { requests } = await read(`time,a,b\n${START},a,b\n${`${START},${end}\n`.repeat(400)}`);
      expect(requests.length).toBeGreaterThan(0);
      expect(parsers.mock.calls.length).toBeGreaterThanOrEqual(400);
      expect(parsers.mock.calls.length).toBeLessThan(3 * 400);
    },
  );

  test('a row with a quote in a bare value holds no later row back', async () => {
    const { unreadable } = await read(`time,a,b\n${START},a,b\n${START},a","b\n${START},a,b\n`);
    expect(unreadable.first).toMatchObject({ line: 3, reason: 'a quote is out of place' });
  });

  test('any quoted key comes back as it was', async () => {
    const key = fc
      .string({ unit: fc.constantFrom('a', '"', ',', ';', '\n', ' ', '\t') })
      .map((text) => `<${text}>`);
    const property = fc.asyncProperty(fc.array(key, { minLength: 1 }), async (keys) => {
      const rows = keys.map((each) => `"${each.replaceAll('"', '""')}",${START}\n`);
      const { requests } = await read(`client,time\n${rows.join('')}`, BY_CLIENT);
      expect(requests.map((request) => request[1])).toEqual(keys);
    });
    await fc.assert(property, { seed: 7, numRuns: 300 });
  });
});

describe('JSON Lines', () => {
  test('finds nested and dotted fields in any letter case', async () => {
    const text = `{"@timestamp":${START},"Req":{"remote.addr":"a"}}\n{"ts":${START},"req.remote":{"addr":7}}`;
    const { requests } = await read(text, { key: 'req.remote.addr' });
    expect(requests).toEqual([
      [0, 'a', 1],
      [0, '7', 1],
    ]);
  });

  test('a fixed cost stands in for the cost field', async () => {
    const { requests } = await read(JSON_LINES, { cost: 2 });
    expect(requests.map((request) => request[2])).toEqual([2, 2, 2]);
  });
});

describe('an access log', () => {
  test.each([
    ['client', '2001:db8::/56'],
    ['user', 'ann [x] lee'],
    ['method', 'GET'],
    ['path', '/items'],
    ['status', '200'],
    ['bytes', '5'],
    ['referer', '-'],
    ['Agent', String.raw`say \x22hi\x22`],
  ])('from nginx gives its %s', async (key, value) => {
    const { requests, unreadable } = await read(readFileSync(NGINX_LOG), { key });
    expect(unreadable.count).toBe(0);
    expect(requests).toHaveLength(38);
    expect(requests[2][1]).toBe(value);
  });

  test("may have Apache's escapes, an empty size and a query", async () => {
    const line = String.raw`::1 - - [15/Mar/2024:10:00:00 +0000] "GET /a\"b?c=1 HTTP/1.1" 304 - "-" "x \"y\""`;
    expect((await read(line, { key: 'path', cost: 'bytes' })).requests).toEqual([[0, String.raw`/a\"b`, 0]]);
  });

  test.each(['example.com:443 192.0.2.1', 'Mar 15 10:00:00 web nginx: 192.0.2.1', '192.0.2.1, 10.0.0.1'])(
    'finds the client in "%s"',
    async (start) => {
      expect((await read(logLine(0, start), BY_CLIENT)).requests).toEqual([[0, '192.0.2.1', 1]]);
    },
  );
});

test.each([
  [`${CSV}Total,,3\n`, 5, 'the time "Total"'],
  [`${CSV}${START},ann,1,200\n`, 5, 'it has 4 values'],
  [`${CSV}${START}\n`, 5, 'the key is empty'],
  [`${CSV}${START},ann\n`, 5, 'the cost ""'],
  [`${CSV}${START},,1\n`, 5, 'the key is empty'],
  [`${CSV}${START},ann,\n`, 5, 'the cost ""'],
  [`${CSV}${START},ann,-1\n`, 5, 'the cost "-1"'],
  [`${CSV}${START},ann,0x10\n`, 5, 'the cost "0x10"'],
  [`Server started\n${JSON_LINES}`, 1, 'not an access log line'],
  [`{"msg":"up"}\n${JSON_LINES}`, 1, 'no time field'],
  [`${JSON_LINES}{"time":17`, 4, 'not one whole JSON object'],
  [`${JSON_LINES}{"time":${START},"client":null}`, 4, 'the key null'],
  [`${JSON_LINES}{"time":${START}}`, 4, 'no field "client"'],
  [`ar/2024:10:00\n${logLine(0).repeat(3)}`, 1, 'not an access log line'],
  [`${logLine(0).repeat(3)}\n192.0.2.1 - - [15/Ma`, 5, 'not in the common or combined'],
])('an unreadable line is counted, and the rest are read (%#)', async (text, line, reason) => {
  const { requests, unreadable } = await read(text, BY_CLIENT);
  expect(requests).toHaveLength(3);
  expect(unreadable).toMatchObject({ count: 1, first: { line, reason: expect.stringContaining(reason) } });
});

test.each([
  ['an empty file', '\n', 'it is empty'],
  ['a header alone', 'time,client\n', 'no rows below the header on line 1'],
  ['prose', 'hello\nworld\n', /line 1, it is not an access log line.*"hello"/],
  ['UTF-16', Buffer.from(`\ufeff${CSV}`, 'utf16le'), 'in UTF-8'],
  ['no time column', 'Report\nwhen,client\n1,a\n', /line 2.*--time\) among "when", "client"/],
  ['no key column', CSV.replace('client', 'ip'), 'no field "client" among "time", "ip", "cost"'],
  ['a JSON array', `[\n${JSON_LINES}]`, 'JSON array'],
  ['a thousands comma', CSV.replace('1200', '"1,200"'), 'line 4, the cost "1,200"'],
  ['a thousands point', CSV.replaceAll(',', ';').replace('1200', '1.200'), 'line 4, the cost "1.200"'],
  ['an ambiguous date', 'time,client\n01/02/2024 10:00:00,a\n', /line 2.*--time-format dmy/],
  ['a key beyond a double', `{"time":${START},"client":9007199254740993}`, 'as a string'],
  ['endless junk', 'x\n'.repeat(60_000), 'in the first 50000 lines'],
  ['an endless line', times(300, () => Buffer.alloc(65_536, 'x')), 'over 16 million characters'],
])('%s is refused, with the cause', (_name, content, message) =>
  expect(read(content, BY_CLIENT)).rejects.toThrow(message),
);
