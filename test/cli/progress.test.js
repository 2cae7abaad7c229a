import { afterEach, expect, test, vi } from 'vitest';
import { Progress } from '../../src/cli/output/progress.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

function writtenTo(isTTY, ms) {
  vi.useFakeTimers();
  vi.stubEnv('TERM', 'xterm');
  const written = [];
  const progress = new Progress({ isTTY, write: (text) => written.push(text) });
  vi.advanceTimersByTime(ms);
  progress.show(12_000, 0.426);
  progress.show(13_000, 0.5);
  progress.clear();
  return written;
}

test('a long replay shows progress on a terminal, a few times a second, and wipes it', () => {
  expect(writtenTo(true, 300)).toEqual(['\r\x1b[KReplaying: 42%, 12,000 lines', '\r\x1b[K']);
});

test('a short replay, or one whose errors go to a file, shows none', () => {
  expect(writtenTo(true, 100)).toEqual([]);
  expect(writtenTo(false, 300)).toEqual([]);
});
