export type { RedisClient } from './client.js';
export type { RedisStats } from './host.js';
export type { LeaseOptions, RedisOptions, RedisTokenBucketOptions, UnavailablePolicy } from './options.js';
export type { RedisKeyBucket } from './redis-key-bucket.js';
export { RedisTokenBucket } from './redis-token-bucket.js';
