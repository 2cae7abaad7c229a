/** A number as an exact integer. A fraction such as 0.3 is first moved one bit, past whatever it was rounded from. */
function exact(value: number, direction: 1 | -1): bigint {
  const meant = Number.isInteger(value) ? value : value * (1 + direction * Number.EPSILON);
  return BigInt(meant * 2 ** 128);
}

/** Steps a nanosecond as the kernel holds them, rounded up so that a tie is allowed. */
export function slopeOf(
  { rate, per }: { rate: number; per: number },
  scale: number,
): [low: bigint, high: number] {
  const steps = (exact(rate, 1) * BigInt(scale)) << 92n;
  const ns = exact(per, -1) * 1_000_000n;
  const slope = (steps + ns - 1n) / ns;
  return [BigInt.asIntN(64, slope), Number(slope >> 64n)];
}
