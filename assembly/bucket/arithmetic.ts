// Steps, and how many of them a span of time makes. Nothing here touches memory.

/** The longest span, in steps, between a word and the present: the largest capacity and the deepest debt. */
export const SPAN: i64 = (1 as i64) << 58;
/** Where every count of steps starts: high enough that a full bucket's word stays clear of the table's tags. */
export const ORIGIN: i64 = SPAN + ((1 as i64) << 33);
/** Where a count stops, so that a word fits in 62 bits. At 1e10 steps a second that takes 12.8 years. */
export const LAST_STEP: i64 = ((1 as i64) << 62) - SPAN - 1;
export const MILLISECOND: f64 = 1e6;
export const NEVER: i64 = i64.MAX_VALUE;

/** Noise beyond a number's 15th digit, as a share of it. */
export const NOISE: f64 = 6e-16;
const LIMB: u64 = 0xffffffff;
/** A slope is steps a nanosecond, in 96 bits of which 92 are the fraction. */
const SLOPE_ONE: f64 = 4951760157141521099596496896.0;
const PHASE_BITS: u64 = 28;
const PHASE_MASK: u64 = (1 << PHASE_BITS) - 1;

/** A cost in steps, rounded up. Anything too large to hold comes out above `SPAN`. @inline */
export function costInSteps(tokens: f64, scale: f64): i64 {
  const exact = tokens * scale;
  if (exact > (SPAN as f64)) return 2 * SPAN;
  const whole = floor(exact);
  return (whole as i64) + i64(exact - whole > exact * NOISE);
}

/** A capacity in steps, rounded down. */
export function holdingInSteps(tokens: f64, scale: f64): i64 {
  const exact = tokens * scale;
  const whole = ceil(exact);
  return (whole as i64) - i64(whole - exact > exact * NOISE);
}

/** Quotas and own limits count in millionths of a token, so that new amounts need no new steps. */
export const FINE_SCALE: f64 = 1e6;
/** The most that can be spent in fine steps. Two such amounts add up without overflow. */
export const MOST_FINE_STEPS: i64 = 4000000000000000000;

/** Tokens in fine steps. The whole and the fraction go apart, since their product would lose digits. @inline */
export function inFineSteps(tokens: f64, roundUp: bool): i64 {
  if (tokens > 4e12) return MOST_FINE_STEPS + 1;
  const whole = floor(tokens);
  const steps = (whole as i64) * (FINE_SCALE as i64);
  if (whole === tokens) return steps;
  const fraction = (tokens - whole) * FINE_SCALE;
  const noise = min(tokens * FINE_SCALE * NOISE, 0.5);
  return max(steps + ((roundUp ? ceil(fraction - noise) : floor(fraction + noise)) as i64), 1);
}

/**
 * `elapsed × slope + phase`, in 32-bit limbs because WebAssembly has no wide multiply.
 * Gives the whole steps, or with `part` what is left over in units of 2^-60.
 * @inline
 */
export function stepsIn(elapsed: u64, slopeLow: u64, slopeHigh: u64, phase: u64, part: bool): i64 {
  const low = elapsed & LIMB;
  const high = elapsed >> 32;
  const first = low * (slopeLow >> 32) + ((low * (slopeLow & LIMB)) >> 32);
  const second = high * (slopeLow & LIMB) + (first & LIMB);
  const third = low * slopeHigh + (first >> 32) + (second >> 32);
  const fourth = high * (slopeLow >> 32) + phase + (third & LIMB);
  if (part) return ((fourth & PHASE_MASK) << 32) | (second & LIMB);
  return ((high * slopeHigh + (third >> 32)) << 4) + (fourth >> PHASE_BITS);
}

/** A left-over part as a phase, rounded up so that a tie still holds after a change of slope. */
export function toPhase(part: i64): u32 {
  return ((part + (LIMB as i64)) >> 32) as u32;
}

/** @inline */
export function toFraction(part: i64): f64 {
  return (part as f64) * (1.0 / 1152921504606846976.0);
}

export function nanosecondsPerStep(slopeLow: u64, slopeHigh: u32): f64 {
  return SLOPE_ONE / ((slopeHigh as f64) * 18446744073709551616.0 + (slopeLow as f64));
}
