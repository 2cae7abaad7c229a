// Draws what each form of limit admits from one burst of traffic, by asking the library itself:
// node bench/dist/forms-chart.js > docs/forms.svg
import { type LimitOptions, ManualClock, TokenBucket } from 'atomic-bucket';

const FORMS: [title: string, code: string, limit: LimitOptions][] = [
  ['Token bucket', "{ capacity: 10, rate: 10, per: 'minute' }", { capacity: 10, rate: 10, per: 'minute' }],
  ['Fixed window', "{ quota: 10, per: 'minute' }", { quota: 10, per: 'minute' }],
  [
    'Rolling window',
    "{ quota: 10, per: 'minute', rolling: true }",
    { quota: 10, per: 'minute', rolling: true },
  ],
];
/** One call a second, in seconds. */
const CALLS = Array.from({ length: 100 }, (_, index) => 45 + index);
const [FIRST_SECOND, LAST_SECOND] = [30, 150];
const [WIDTH, MARGIN, TOP, ROW] = [760, 24, 76, 84];
const [INK, FAINT, ADMITTED, REFUSED] = ['#1f2328', '#59636e', '#0969da', '#c4ccd4'];

function xOf(second: number): number {
  const share = (second - FIRST_SECOND) / (LAST_SECOND - FIRST_SECOND);
  return Math.round((MARGIN + share * (WIDTH - 2 * MARGIN)) * 10) / 10;
}

function admittedUnder(limit: LimitOptions): number[] {
  const clock = new ManualClock();
  const limiter = new TokenBucket({ ...limit, clock });
  return CALLS.filter((second) => {
    clock.advance(second * 1000 - clock.now());
    return limiter.tryAcquire();
  });
}

function drawRow([title, code, limit]: (typeof FORMS)[number], index: number): string {
  const y = TOP + index * ROW;
  const admitted = admittedUnder(limit);
  const most = Math.max(
    ...admitted.map((from) => admitted.filter((at) => at >= from && at < from + 60).length),
  );
  const marks = (seconds: number[], height: number): string =>
    seconds.map((second) => `M${xOf(second + 0.5)} ${y + 52}v-${height}`).join('');
  const refused = CALLS.filter((second) => !admitted.includes(second));
  return `<text x="${MARGIN}" y="${y + 8}" font-weight="bold">${title}</text>
<text x="${MARGIN + 130}" y="${y + 8}" font-family="monospace" font-size="12" fill="${FAINT}">${code}</text>
<text x="${WIDTH - MARGIN}" y="${y + 8}" text-anchor="end">${most} in the busiest 60 s</text>
<path d="${marks(refused, 10)}" stroke="${REFUSED}" stroke-width="4"/>
<path d="${marks(admitted, 30)}" stroke="${ADMITTED}" stroke-width="4"/>
<path d="M${MARGIN} ${y + 52.5}H${WIDTH - MARGIN}" stroke="${FAINT}"/>
<path d="M${xOf(60)} ${y + 16}v44M${xOf(120)} ${y + 16}v44" stroke="${INK}" stroke-dasharray="3 3"/>`;
}

const axisY = TOP + FORMS.length * ROW - 8;
const labels = [60, 90, 120].map((second) => {
  const time = `12:0${Math.floor(second / 60)}:${String(second % 60).padStart(2, '0')}`;
  return `<text x="${xOf(second)}" y="${axisY}" text-anchor="middle" font-size="12" fill="${FAINT}">${time}</text>`;
});

console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${axisY + 16}" font-family="sans-serif" font-size="14" fill="${INK}">
<title>What a token bucket, a fixed window and a rolling window admit from the same burst</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="${MARGIN}" y="26" font-size="16" font-weight="bold">Three ways to say 10 a minute</text>
<text x="${MARGIN}" y="46" fill="${FAINT}">One call a second for 100 seconds. Tall blue calls are admitted, and short grey ones are refused.</text>
${FORMS.map(drawRow).join('\n')}
${labels.join('\n')}
</svg>`);
