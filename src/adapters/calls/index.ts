export { limitCalls } from './limit-calls.js';
export { limitFetch } from './limit-fetch.js';
export type { CallCounts, LimitCallsOptions, LimitFetchOptions } from './types.js';
