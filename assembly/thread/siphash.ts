/**
 * Set in the fingerprint of a key's own limit, and clear in every hash. When a file's limit changes, this tells
 * the buckets that must be converted from those that must not. The directory never reads this high.
 */
export const OWN_LIMIT_BIT: u64 = (1 as u64) << 31;

/**
 * SipHash-1-3, by Aumasson and Bernstein, of `blocks` whole words and then `last`, less `OWN_LIMIT_BIT`.
 * The words are at `address`; or if that is 0, there is at most one, and it is `first`.
 * AssemblyScript has no tuples, so a round cannot be a function and stands twice.
 * @inline
 */
export function sipHash13(key0: u64, key1: u64, address: usize, first: u64, blocks: u32, last: u64): u64 {
  let v0 = key0 ^ 0x736f6d6570736575;
  let v1 = key1 ^ 0x646f72616e646f6d;
  let v2 = key0 ^ 0x6c7967656e657261;
  let v3 = key1 ^ 0x7465646279746573;
  let left = blocks;
  do {
    const block = left ? (address ? load<u64>(address + ((blocks - left) << 3)) : first) : last;
    v3 ^= block;
    v0 += v1;
    v2 += v3;
    v1 = rotl(v1, 13) ^ v0;
    v3 = rotl(v3, 16) ^ v2;
    v0 = rotl(v0, 32) + v3;
    v2 += v1;
    v3 = rotl(v3, 21) ^ v0;
    v1 = rotl(v1, 17) ^ v2;
    v2 = rotl(v2, 32);
    v0 ^= block;
  } while (left--);
  v2 ^= 0xff;
  left = 3;
  do {
    v0 += v1;
    v2 += v3;
    v1 = rotl(v1, 13) ^ v0;
    v3 = rotl(v3, 16) ^ v2;
    v0 = rotl(v0, 32) + v3;
    v2 += v1;
    v3 = rotl(v3, 21) ^ v0;
    v1 = rotl(v1, 17) ^ v2;
    v2 = rotl(v2, 32);
  } while (--left);
  return (v0 ^ v1 ^ v2 ^ v3) & ~OWN_LIMIT_BIT;
}

// Each form of key is hashed under its own secret, so equal bytes in two forms stay two keys.
export const WIDE_FORM: u64 = 1;
const INTEGER_FORM: u64 = 2;

/** The number's bits are the one block: all have one length, so none needs padding. The key may be -0. @inline */
export function hashInteger(secret0: u64, secret1: u64, key: f64): u64 {
  return sipHash13(secret0, secret1 ^ INTEGER_FORM, 0, 0, 0, reinterpret<u64>(abs(key)));
}
