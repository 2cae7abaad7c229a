export type Spread = 'uniform' | 'zipf';

const buffer = Buffer.alloc(256);

/** A string as a parser makes it: flat, and never hashed or interned. */
function fresh(text: string): string {
  return buffer.toString('latin1', 0, buffer.write(text, 'latin1'));
}

/** A different 32-bit number for each index, with no order to them. */
function scatter(index: number): number {
  const mixed = Math.imul(index + 1, 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) >>> 0;
}

const hex = (value: number): string =>
  ((value >>> 16) | 0x10000).toString(16).slice(1) + ((value & 0xffff) | 0x10000).toString(16).slice(1);

export function addressOf(index: number): string {
  const bits = scatter(index);
  return fresh(`${bits >>> 24}.${(bits >>> 16) & 255}.${(bits >>> 8) & 255}.${bits & 255}`);
}

/** The key with a given index, newly built on every call. */
export const SHAPES = {
  address: addressOf,
  uuid: (index: number): string => fresh(`${hex(scatter(index))}-1b9d-4bcd-ab2d-7f3e${hex(scatter(~index))}`),
  token: (index: number): string => fresh(hex(scatter(index)).repeat(25)),
  number: (index: number): number => index + 1,
};
export type Shape = keyof typeof SHAPES;

/** Indexes below `keys`. Under Zipf's law the key of rank r comes up in proportion to 1/r. */
export function randomIndexes(spread: Spread, keys: number, count: number): Uint32Array {
  const indexes = new Uint32Array(count);
  for (let at = 0; at < count; at++) {
    indexes[at] = spread === 'uniform' ? Math.random() * keys : (keys + 1) ** Math.random() - 1;
  }
  return indexes;
}
