// Timing several calls in one process, in turns of a few milliseconds, so that a slow spell hits all alike.

export const BATCH = 4096;
/** Batches in a turn. The first refills the caches that the other calls have emptied, and is not counted. */
const TURN = 4;

export type Call = () => boolean;

/** Each call gets a loop compiled from its own text. V8 would not inline calls that shared one. */
function loopOver(call: Call, name: string): () => number {
  const source = `/* ${name} */ return () => { let yes = 0; for (let i = 0; i < ${BATCH}; i++) if (call()) yes++; return yes; }`;
  return new Function('call', source)(call);
}

/**
 * Nanoseconds for each call, from the batch at the tenth percentile, which leaves out the machine's neighbours.
 * Every call must answer true, so a case that stops doing its work fails.
 */
export function timeTogether<Name extends string>(
  calls: Record<Name, Call>,
  rounds = 150,
): Record<Name, number> {
  const names = Object.keys(calls) as Name[];
  const loops = names.map((name) => loopOver(calls[name], name));
  const samples = names.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, loop] of loops.entries()) {
      for (let batch = 0; batch < TURN; batch++) {
        const start = performance.now();
        const answered = loop();
        if (batch > 0) samples[index].push(((performance.now() - start) * 1e6) / BATCH);
        if (answered !== BATCH) throw new Error(`"${names[index]}" gave ${BATCH - answered} wrong answers`);
      }
    }
  }
  const low = (times: number[]): number => times.sort((a, b) => a - b)[Math.floor(times.length / 10)];
  return Object.fromEntries(names.map((name, index) => [name, low(samples[index])])) as Record<Name, number>;
}
