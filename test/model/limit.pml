/*
 * One bucket, and a limit that changes under it: assembly/bucket/take.ts and limit.ts.
 * Each NO_... switch takes one guard out. Threads may stop for ever at any step, as in table.pml.
 */
#define CAPACITY 2
#define ORIGIN 8
#define TICKS 2
#define COPIES 4
#define MAX(a, b) ((a) > (b) -> (a) : (b))
#define LINE_AT(time, start, base, slope) ((base) + MAX((time) - (start), 0) * (slope))

/* A head, from its low bit: pending, copy, version. */
#define PENDING 1
#define COPY_OF(head) ((head) >> 1 & 3)
#ifdef NO_HEAD_VERSION
#define SUCCESSOR(head, copy) ((copy) << 1)
#else
#define SUCCESSOR(head, copy) (((head) >> 3) + 1 << 3 | (copy) << 1)
#endif

/* Shared memory. The bucket starts full, at two steps a tick. */
byte now, head, word = ORIGIN - CAPACITY;
byte starts[COPIES], bases[COPIES] = ORIGIN, slopes[COPIES] = 2, nextSlopes[COPIES] = 2;
byte freeCopies = 14;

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
#define CURRENT(field) field[COPY_OF(head)]
#define LINE_NOW LINE_AT(now, CURRENT(starts), CURRENT(bases), CURRENT(slopes))

inline readClock() {
  atomic { time = now; usedBefore = highest }
}

/* limit.ts draft, with allocateLimit as one step */
inline draft() {
  atomic {
    copy = (freeCopies & 1 -> 0 : (freeCopies & 2 -> 1 : (freeCopies & 4 -> 2 : 3)));
    freeCopies = freeCopies & ~(1 << copy)
  };
  atomic {
    starts[copy] = starts[COPY_OF(seen)];
    bases[copy] = bases[COPY_OF(seen)];
    slopes[copy] = slopes[COPY_OF(seen)];
    nextSlopes[copy] = nextSlopes[COPY_OF(seen)]
  }
}

/* limit.ts publish */
inline publish(pending) {
  atomic {
    won = (head == seen);
    head = (won -> SUCCESSOR(seen, copy) | pending : head);
    surely = (head & PENDING -> surely : LINE_NOW)
  };
  freeCopies = freeCopies | 1 << (won -> COPY_OF(seen) : copy);
  copy = 0
}

/* The end of limit.ts startPendingLimit */
inline startLine() {
  starts[copy] = MAX(start, time);
  bases[copy] = made;
  slopes[copy] = nextSlopes[copy];
  publish(0)
}

/* limit.ts findLimit, the facade's reading of the clock, then limit.ts readLimit */
inline readLimit() {
#ifdef NO_HEAD_BEFORE_CLOCK
  readClock();
#endif
  seen = head;
  start = starts[COPY_OF(seen)];
  made = bases[COPY_OF(seen)];
  slope = slopes[COPY_OF(seen)];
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

/* bucket/take.ts takeNow and takeAgain, in the facade's retry loop */
proctype take() {
  byte time, usedBefore, seen, start, made, slope, copy, found, after;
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

/* src/memory/core.ts reconfigure: halves the rate, then reads the limit again to start the change. */
proctype reconfigure() {
  byte time, usedBefore, seen, start, made, slope, copy, found;
  bool won, published;

again:
  forgetAttempt();
  readLimit();
  if
  :: !published ->
    draft();
    nextSlopes[copy] = 1;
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
