/** A number's shortest decimal form, as a fraction of integers. */
function fraction(value) {
  const [digits, exponent] = value.toExponential().split('e');
  const places = (digits.split('.')[1] ?? '').length - Number(exponent);
  const whole = BigInt(digits.replace('.', ''));
  return places >= 0 ? [whole, 10n ** BigInt(places)] : [whole * 10n ** BigInt(-places), 1n];
}

const ceilDivide = (top, bottom) => (top + bottom - 1n) / bottom;

/** The textbook bucket in exact integer arithmetic. Amounts are in units so fine that nothing rounds. */
export class ExactBucket {
  /** `scale` is the steps a token that costs are rounded up to. */
  constructor({ capacity, rate, per }, scale) {
    const [rateTop, rateBottom] = fraction(rate);
    this.scale = BigInt(scale);
    this.step = rateBottom * BigInt(per) * 1_000_000n;
    this.perNs = rateTop * this.scale;
    this.capacity = this.tokens = this.units(capacity);
  }

  units(tokens) {
    const [top, bottom] = fraction(tokens);
    return ceilDivide(top * this.scale, bottom) * this.step;
  }

  add(units) {
    this.tokens += units;
    if (this.tokens > this.capacity) this.tokens = this.capacity;
  }

  advance(ms) {
    this.add(BigInt(ms) * 1_000_000n * this.perNs);
  }

  /** The least and the most that `measure` gives, for tokens within `steps` of the exact amount. */
  range(measure, steps) {
    const ends = [this.tokens - steps * this.step, this.tokens + steps * this.step].map(measure).map(Number);
    return [Math.min(...ends), Math.max(...ends)];
  }

  whole = (tokens) => (tokens > 0n ? tokens / (this.step * this.scale) : 0n);

  msUntil = (wanted) => (tokens) =>
    tokens >= wanted ? 0n : ceilDivide(wanted - tokens, this.perNs * 1_000_000n);
}
