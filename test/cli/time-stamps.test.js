import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Ambiguous, Unreadable } from '../../src/cli/input/problems.ts';
import { TimeStamps } from '../../src/cli/input/time-stamps.ts';

const INSTANT = Date.UTC(2024, 2, 15, 14, 5, 9) * 1000;

function problemWith(value, stamps = new TimeStamps()) {
  try {
    return stamps.read(value);
  } catch (problem) {
    return problem;
  }
}

test.each([
  '2024-03-15T14:05:09Z',
  '2024-03-15t14:05:09z',
  '2024-03-15 14:05:09',
  ' 2024-03-15 14:05:09.000 ',
  '2024-03-15T19:35:09+05:30',
  '2024-03-15T10:05:09-0400',
  '2024-03-15 15:05:09+01',
  '2024-03-16T00:05:09+10:00',
  '2024-03-15 15:05:09 +0100 CET',
  '2024-03-15 14:05:09 UTC',
  '2024/03/15 14:05:09',
  '15/Mar/2024:07:05:09 -0700',
  '15/03/2024 14:05:09',
  '3/15/2024 2:05:09 PM',
  '3/15/24 14:05:09',
  '15.03.2024, 14:05:09',
  '15-MAR-24 14:05:09',
  '15 March 2024 14:05:09',
  'Fri, 15 Mar 2024 14:05:09 GMT',
  'Mar 15, 2024 @ 14:05:09.000',
  'Fri Mar 15 2024 15:05:09 GMT+0100 (Central European Standard Time)',
  '1710511509',
  '1710511509,0',
  '1.710511509e9',
  1710511509,
  1710511509000,
  1710511509000000,
  '1710511509000000000',
])('reads %j', (value) => {
  expect(new TimeStamps().read(value)).toBe(INSTANT);
});

test.each([
  ['2024-03-15 14:05:09,25', undefined, INSTANT + 250_000],
  ['2024-03-15T14:05:09.123456789Z', undefined, INSTANT + 123_456],
  [1710511509.123, undefined, INSTANT + 123_000],
  ['3/15/2024 12:05:09 am', undefined, INSTANT - 14 * 3600e6],
  ['2016-12-31T23:59:60Z', undefined, Date.UTC(2017, 0, 1) * 1000],
  ['01.02.2024 00:00:00', undefined, Date.UTC(2024, 1, 1) * 1000],
  ['01/02/2024 00:00:00', 'dmy', Date.UTC(2024, 1, 1) * 1000],
  ['01/02/2024 00:00:00', 'mdy', Date.UTC(2024, 0, 2) * 1000],
  ['45366.5869097222', 'serial', INSTANT],
  [1.5, 's', 1_500_000],
  [200_000_000, 'ms', 200_000_000_000],
])('reads %j in the format %s', (value, format, time) => {
  expect(new TimeStamps(format).read(value)).toBe(time);
});

test.each([
  ['2024-02-30 10:00:00', 'not a date and time'],
  ['2024-03-15 24:00:00', 'not a date and time'],
  ['2024-03-15 10:00:61', 'not a date and time'],
  ['15 Ma 2024 10:00:00', 'not a date and time'],
  ['2024-13-01 10:00:00', 'not a date and time'],
  ['24-03-15 10:00:00', 'not a date and time'],
  ['2024-03-15', 'not a date and time'],
  ['3/15/2024 10:00', 'with seconds'],
  ['10:00:00', 'not a date and time'],
  ['2024-03-15 10:00:00 IST', 'time zone "IST"'],
  ['1.71051E+12', 'lost its last digits'],
  ['45366.58', '--time-format serial'],
  [12, '--time-format s or ms'],
  ['9999-12-31 23:59:59', 'not between 1970 and 2100'],
  [1e30, 'not between 1970 and 2100'],
  [-1, 'not a date and time'],
  ['', 'not a date and time'],
  [null, 'not a date and time'],
])('cannot read %j', (value, reason) => {
  const problem = problemWith(value);
  expect(problem).toBeInstanceOf(Unreadable);
  expect(problem.reason).toContain(reason);
});

test('the order of day and month is learnt from the log, and never guessed', () => {
  expect(problemWith('04/01/2024 00:00:00')).toBeInstanceOf(Ambiguous);
  const stamps = new TimeStamps();
  stamps.read('03/03/2024 00:00:00');
  stamps.read('03/31/2024 00:00:00');
  expect(stamps.read('04/01/2024 00:00:00')).toBe(Date.UTC(2024, 3, 1) * 1000);
  expect(problemWith('31/03/2024 00:00:00', stamps)).toBeInstanceOf(Unreadable);
});

test('a stamp reads the same whichever stamp came before it', () => {
  const seconds = fc.constantFrom('09', '9', '099', '09.', '09.5', '09,25', '60', '61', '0x', '');
  const tail = fc.constantFrom('', 'Z', ' PM', '+01:00', ' +01', '-01');
  const stamp = fc.tuple(seconds, tail).map((parts) => `2024-03-15 02:05:${parts.join('')}`);
  const property = fc.property(stamp, stamp, (before, value) => {
    const stamps = new TimeStamps();
    problemWith(before, stamps);
    expect(problemWith(value, stamps)).toEqual(problemWith(value));
  });
  fc.assert(property, { seed: 7, numRuns: 2000 });
});

test('agrees with Date on ISO times at any offset', () => {
  const offset = fc.constantFrom('Z', '+00:00', '-08:00', '+05:45', '+14:00');
  const property = fc.property(fc.integer({ min: 1e8, max: 4e12 }), offset, (ms, zone) => {
    const text = new Date(ms).toISOString().replace('Z', zone);
    expect(new TimeStamps().read(text)).toBe(Date.parse(text) * 1000);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
