const CYCLE = 'acceptance cycle';

/** For each model and scenario, the guards that it needs, and the check that fails without each. */
export const MODELS = {
  'table.pml': {
    ONE_NEW_KEY: { NO_VERSION_CHECK: 'storedOnce' },
    FORGETTING: { NO_SPARING_TAGS: 'insertsEnd' },
    REFILL: { NO_TAG: 'debtKept', NO_BATCH_TAG_CHECK: 'withinBound' },
    EVICTION: {
      NO_SALT: 'withinBound',
      NO_FLOOR_FIRST: 'debtKept',
      NO_CLAIM_CHECK: 'withinBound',
      NO_FIND_RECHECK: 'debtKept',
    },
    SPLIT: {
      NO_FREEZE: 'debtKept',
      NO_FREEZE_RECHECK: 'debtKept',
      NO_COPY_OVER_ZERO: 'debtKept',
      NO_ABSENCE_CHECK: 'debtShown',
      NO_HELPING: CYCLE,
    },
    LAST_GROUP: { NO_FLOOR_COPY: 'debtKept' },
    TWO_SPLITS: {},
  },
  'limit.pml': {
    TWO_TAKES: { NO_WORD_BEFORE_CLOCK: 'deniedTruly', NO_CLOCK_AFTER_RACE: 'deniedTruly' },
    NEW_RATE: {
      NO_PENDING: 'lineNeverFalls',
      NO_HEAD_BEFORE_CLOCK: 'lineNeverFalls',
      NO_HEAD_AFTER_CLOCK: 'withinBound',
      NO_HEAD_VERSION: 'withinBound',
    },
  },
};
