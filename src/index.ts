export { type AllOf, type AsyncAllOf, allOf } from './compose/all-of.js';
export type { LimitChange } from './core/changes.js';
export { ManualClock } from './core/manual-clock.js';
export { type RateLimitCode, RateLimitError } from './core/rate-limit-error.js';
export type * from './core/types.js';
export type { Handle } from './memory/handle.js';
export type { KeyBucket } from './memory/key-bucket.js';
export {
  type KeyedStats,
  KeyedTokenBucket,
  type KeyedTokenBucketOptions,
} from './memory/keyed-token-bucket.js';
export { LockedTokenBucket } from './memory/locked-token-bucket.js';
export type { TokenBucketOptions } from './memory/options.js';
export { Pacer, type PacerOptions } from './memory/pacer.js';
export type { SharedBucket } from './memory/shared-bucket.js';
export { TokenBucket } from './memory/token-bucket.js';
export type { AsyncLimiter, Limiter } from './waiting/limiter.js';
