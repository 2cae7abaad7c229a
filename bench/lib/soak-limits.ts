// The limits of the soak, which its supervisor and its workers share.
import { join } from 'node:path';
import { KeyedTokenBucket, Pacer, type Store, TokenBucket } from 'atomic-bucket';
import { sharedFile } from 'atomic-bucket/file';

export const WATCHED_KEYS = 8;
/** A key that is blocked for ever. */
export const BANNED = 'banned';

/** The limits whose rates change all through the soak. */
export const LIMITS = {
  site: { capacity: 500, rate: 5000 },
  key: { capacity: 5, rate: 10 },
  pacer: { capacity: 1, rate: 500 },
};
export const QUOTA = { quota: 200, per: 500, rolling: true };
export const OWN_LIMITS = {
  'own bucket': { capacity: 3, rate: 5 },
  'own fixed window': { quota: 5, per: 1000 },
  'own rolling window': { quota: 4, per: 800, rolling: true },
};

/** The calls admitted since the last report, by limit. A key's are under `limit:key`. */
export type Report = Record<string, number>;

export interface Limiters {
  site: TokenBucket;
  quota: TokenBucket;
  table: KeyedTokenBucket;
  pacer: Pacer;
}

/** The limiters in files in `folder`, or without it in memory. */
export function makeLimiters(folder?: string): Limiters {
  const store = (name: string): Store | undefined => (folder ? sharedFile(join(folder, name)) : undefined);
  return {
    site: new TokenBucket({ ...LIMITS.site, store: store('site') }),
    quota: new TokenBucket({ ...QUOTA, store: store('quota') }),
    table: new KeyedTokenBucket({ ...LIMITS.key, store: store('table') }),
    pacer: new Pacer({ rate: LIMITS.pacer.rate, store: store('pacer') }),
  };
}
