export { ManualClock } from './clock/manual-clock.js';
export type { LimitChange } from './limiters/changes.js';
export type { Handle } from './limiters/handle.js';
export type { KeyBucket } from './limiters/key-bucket.js';
export {
  type KeyedStats,
  KeyedTokenBucket,
  type KeyedTokenBucketOptions,
} from './limiters/keyed-token-bucket.js';
export { LockedTokenBucket } from './limiters/locked-token-bucket.js';
export type { TokenBucketOptions } from './limiters/options.js';
export { Pacer, type PacerOptions } from './limiters/pacer.js';
export type { SharedBucket } from './limiters/shared-bucket.js';
export { TokenBucket } from './limiters/token-bucket.js';
export type * from './limiters/types.js';
export { type AllOf, type AsyncAllOf, allOf, type Costs } from './waiting/all-of.js';
export { RateLimitError } from './waiting/rate-limit-error.js';
