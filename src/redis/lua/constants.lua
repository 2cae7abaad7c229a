-- The constants of the script. The build writes their values in place, and exports them to TypeScript.

-- What became of a batch.
RAN = 0
WROTE = 1
-- It was not run, because it came after its deadline or with a calendar that does not cover the present.
LATE = 2
-- It has run before, and its client has sent it again.
REPEATED = 3

-- What became of a call on one gate. A refusal gives the first of these reasons that applies.
ALLOWED = 0
NEVER = 1
BLOCKED = 2
TURN = 3
SHORT = 4
-- A key holds a value that this release cannot read.
UNREADABLE = 5

-- The ids of a record's entries, besides those of limits, which are digests.
BLOCK_ID = 0
INHERITED_ID = 1
TABLE_BUCKET_ID = 2

-- Version 1 of the stored format: the version, exponent, steps, fraction, stamp, slope and largest capacity.
BUCKET_LAYOUT = '<BBddddd'
BUCKET_SIZE = 42

-- A head start, far below one step, so that a sum of rounded refills still reaches a tie.
TIE = 1e-9
-- The deepest debt, in steps, that a double holds exactly beside a full bucket.
MOST_DEBT = 8e15
-- A reply holds only integers, so a part of a step comes back in units of 2^-48.
FRACTION_UNITS = 281474976710656
-- A key's life is a multiple of 100 ms, and at most 100 years. Both are in microseconds.
LIFE_GRAIN = 100e3
LONGEST_LIFE = 3155760000e6
