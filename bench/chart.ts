// Draws the README's chart from the keys suite's output, or from the page that holds it:
// node bench/dist/chart.js < docs/benchmarks/memory.md > docs/keys.svg
import { text } from 'node:stream/consumers';

const TITLE = '1,000,000 keys, bucket (ns a call)';
const ROW = 'address, uniform';
const [WIDTH, LABELS, BARS, LINE, TOP] = [720, 180, 440, 30, 64];

const output = await text(process.stdin);
const table = output.split(`### ${TITLE}\n`)[1]?.split('\n###')[0].trim().split('\n') ?? [];
const cellsOf = (line = ''): string[] =>
  line
    .split('|')
    .slice(2, -2)
    .map((cell) => cell.trim());
const times = cellsOf(table.find((line) => line.split('|')[1]?.trim() === ROW));
if (times.length === 0) throw new Error(`The input has no row "${ROW}" under "${TITLE}"`);

const bars = cellsOf(table[0])
  .map((name, index) => ({ name, label: times[index], ns: Number(times[index].replaceAll(',', '')) }))
  .sort((a, b) => a.ns - b.ns);
const slowest = Math.max(...bars.map(({ ns }) => ns));
const height = TOP + bars.length * LINE + 10;

const rows = bars.map(({ name, label, ns }, index) => {
  const y = TOP + index * LINE;
  const length = Math.round((ns / slowest) * BARS);
  return `<text x="${LABELS - 10}" y="${y + 15}" text-anchor="end">${name}</text>
<rect x="${LABELS}" y="${y}" width="${length}" height="20" fill="${name === 'atomic-bucket' ? '#0969da' : '#afb8c1'}"/>
<text x="${LABELS + length + 8}" y="${y + 15}">${label} ns</text>`;
});

console.log(`<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">Time for one decision among a million keys</text>
<text x="16" y="46" fill="#59636e">Newly built IPv4 addresses, spread uniformly. Shorter is better.</text>
${rows.join('\n')}
</svg>`);
