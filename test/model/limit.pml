/*
 * One bucket, and a limit that changes under it: assembly/bucket.ts and limit.ts.
 * Each NO_... switch takes one guard out. Threads may stop for ever at any step, as in table.pml.
 */
#define CAPACITY 2
#define ORIGIN 8
#define TICKS 2
#define RECORDS 4
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define LINE_AT(time, start, base, slope) ((base) + MAX((time) - (start), 0) * (slope))

/* A head, from its low bit: pending, record, version. */
#define PENDING 1
#define RECORD_OF(head) ((head) >> 1 & 3)
#ifdef NO_HEAD_VERSION
#define SUCCESSOR(head, record) ((record) << 1)
#else
#define SUCCESSOR(head, record) (((head) >> 3) + 1 << 3 | (record) << 1)
#endif

/* Shared memory. The bucket starts full, at two steps a tick. */
byte now, head, word = ORIGIN - CAPACITY;
byte starts[RECORDS], bases[RECORDS] = ORIGIN, slopes[RECORDS] = 2, nextSlopes[RECORDS] = 2;
byte freeRecords = 14;

/* For the checks alone. */
byte running;
/* The highest point of a line that any thread has used. */
byte highest;
/* The steps certain to be made by now: a pending change may yet start at any time since it was published. */
byte surely = ORIGIN;
/* Whether the bucket has been empty at some instant. Every take counts as begun from the first step. */
bool wasEmpty;

hidden byte lineNeverFalls, deniedTruly, withinBound;
#define CHECK(name, condition) atomic { name = (condition); assert(name) }
#define REQUIRE(condition, otherwise) if :: (condition) :: else -> goto otherwise fi
#define CURRENT(field) field[RECORD_OF(head)]
#define LINE_NOW LINE_AT(now, CURRENT(starts), CURRENT(bases), CURRENT(slopes))

inline readClock() {
  atomic { time = now; usedBefore = highest }
}

/* limit.ts draft, with heap.ts takeRecord as one step */
inline draft() {
  atomic {
    record = (freeRecords & 1 -> 0 : (freeRecords & 2 -> 1 : (freeRecords & 4 -> 2 : 3)));
    freeRecords = freeRecords & ~(1 << record)
  };
  atomic {
    starts[record] = starts[RECORD_OF(seen)];
    bases[record] = bases[RECORD_OF(seen)];
    slopes[record] = slopes[RECORD_OF(seen)];
    nextSlopes[record] = nextSlopes[RECORD_OF(seen)]
  }
}

/* limit.ts publish */
inline publish(pending) {
  atomic {
    won = (head == seen);
    head = (won -> SUCCESSOR(seen, record) | pending : head);
    surely = (head & PENDING -> surely : LINE_NOW)
  };
  freeRecords = freeRecords | 1 << (won -> RECORD_OF(seen) : record);
  record = 0
}

/* The end of limit.ts startPendingLimit */
inline startLine() {
  starts[record] = MAX(start, time);
  bases[record] = made;
  slopes[record] = nextSlopes[record];
  publish(0)
}

/* limit.ts findLimit, the facade's reading of the clock, then limit.ts readLimit */
inline readLimit() {
#ifdef NO_HEAD_BEFORE_CLOCK
  readClock();
#endif
  seen = head;
  start = starts[RECORD_OF(seen)];
  made = bases[RECORD_OF(seen)];
  slope = slopes[RECORD_OF(seen)];
#ifdef NO_HEAD_AFTER_CLOCK
  REQUIRE(head == seen, again);
#endif
#ifndef NO_HEAD_BEFORE_CLOCK
  readClock();
#endif
#ifdef NO_WORD_BEFORE_CLOCK
  found = word;
#endif
#ifndef NO_HEAD_AFTER_CLOCK
  REQUIRE(head == seen, again);
#endif
  made = LINE_AT(time, start, made, slope);
  slope = 0;
  if
  :: seen & PENDING -> draft(); startLine(); goto again
  :: else -> atomic { CHECK(lineNeverFalls, made >= usedBefore); highest = MAX(highest, made) }
  fi
}

/* Zeroing dead locals keeps the search small. */
inline forgetAttempt() {
  atomic { time = 0; usedBefore = 0; seen = 0; start = 0; made = 0; won = false }
}

/* bucket.ts takeNow, in the facade's retry loop */
proctype take() {
  byte time, usedBefore, seen, start, made, slope, record, found, after;
  bool won, raced;

again:
  forgetAttempt();
  raced = false;
  found = word;
  readLimit();
  do
  :: after = MAX(found, made - CAPACITY) + 1;
    if
    :: after > made ->
#ifndef NO_CLOCK_AFTER_RACE
      REQUIRE(!raced, again);
#endif
      CHECK(deniedTruly, wasEmpty);
      break
    :: else ->
      atomic {
        won = (word == found);
        word = (won -> after : word);
        found = word;
        wasEmpty = wasEmpty || word >= surely;
        CHECK(withinBound, word <= LINE_NOW)
      }
    fi;
    if
    :: won -> break
    :: else -> raced = true; REQUIRE(head == seen, again)
    fi
  od;
  atomic { forgetAttempt(); found = 0; after = 0; raced = false; running-- }
}

/* src/limiters/core.ts reconfigure: halves the rate, then reads the limit again to start the change. */
proctype reconfigure() {
  byte time, usedBefore, seen, start, made, slope, record, found;
  bool won, published;

again:
  forgetAttempt();
  readLimit();
  if
  :: !published ->
    draft();
    nextSlopes[record] = 1;
#ifdef NO_PENDING
    startLine();
#else
    publish(PENDING);
#endif
    published = won;
    goto again
  :: else
  fi;
  atomic { forgetAttempt(); found = 0; running-- }
}

proctype clock() {
  do
  :: atomic { now < TICKS -> now++; surely = (head & PENDING -> surely : LINE_NOW) }
  :: else -> break
  od
}

init {
  atomic {
    run clock();
#if defined(TWO_TAKES)
    running = 2; run take(); run take()
#elif defined(NEW_RATE)
    running = 2; run take(); run reconfigure()
#endif
  }
}

/* A thread that spins or blocks for ever shows as an acceptance cycle. */
never {
  true;
accept:
  do
  :: running > 0
  od
}
