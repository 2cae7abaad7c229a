/*
 * The key table of assembly/table/, with two slots a group. Each NO_... switch takes one guard out.
 * Every word is a step on the table's line. Records are left to the scheduler in test/kernel/.
 *
 * A step makes at most one access to shared memory; `raise` and `allocateChunk` count as one.
 * A thread may stop for ever at any step: the search is not fair, and the checks hold in every state.
 * Locals are zeroed once they are dead, only to keep the search small.
 */
#include "table-scenarios.pml"

#define SLOTS 2
#define ROOT 1
#define AT(group, slot) ((group) * SLOTS + (slot))
#define FIRST(slots) ((slots) & 1 -> 0 : 1)
#define MAX(a, b) ((a) > (b) -> (a) : (b))

/* group.ts: a header, from its low bit, is slots live, slots claimed, depth, splitting, ready, version. */
#define ALL_SLOTS 3
#define CLAIMED 12
#define ONE_DEEPER 16
#define SPLITTING 64
#define READY 128
#define NEXT_VERSION 256
#define CLAIM(slot) (4 << (slot))
#define LIVE(h) ((h) & ALL_SLOTS)
#define FREE(h) (~((h) | (h) >> 2) & ALL_SLOTS)
#define EPOCH(h) ((h) & ~(ONE_DEEPER - 1))
/* The bit of a fingerprint that the group's next split goes by. */
#define NEXT_BIT(h) (1 << ((h) >> 4 & 3))
#define SAME_KEYS (((header[group] ^ seen) & ~CLAIMED) == 0)

/* group.ts: words. A key, from 1 to 7, is its own fingerprint. */
#define FROZEN 128
#define VACANT 8
#ifdef NO_SALT
#define SALT(key) 16
#else
#define SALT(key) (16 * (key))
#endif
#define ENCODE(step, key) ((step) + SALT(key) & ~FROZEN)
#define DECODE(word, key) ((word) - SALT(key) & (FROZEN - 1))

/* bucket/take.ts: every take costs one step, and the clock makes one step a tick. */
#define ORIGIN 12
#define LEVEL(step, time) MAX(step, (time) - CAPACITY)
#define IS_FULL(step) ((step) <= made - CAPACITY)

#define TAKE 0
#define TAKE_IN_BATCH 1
#define PEEK 2

/* Shared memory. Group 0 is the null address. */
byte directory[4];
byte groupsUsed = 1;
short header[GROUPS + 1];
byte floor[GROUPS + 1];
byte prints[(GROUPS + 1) * SLOTS];
byte words[(GROUPS + 1) * SLOTS];
byte now = ORIGIN;
bool crowded;

/* For the checks alone: the word that each key would have as a plain bucket, and the threads still at work. */
byte ideal[8];
byte running;

/* A failed check is reported by its name. */
hidden byte withinBound, deniedTruly, debtShown, debtKept, debtExact, storedOnce, insertsEnd;
#define CHECK(name, condition) atomic { name = (condition); assert(name) }

/* Compare-and-swap, for a caller that ignores the outcome and for one that leaves it in `won`. */
#define REPLACE(place, before, after) place = (place == (before) -> (after) : place)
#define SWAP(place, before, after) atomic { won = (place == (before)); REPLACE(place, before, after) }

#define REQUIRE(condition, otherwise) if :: (condition) :: else -> goto otherwise fi

/* group.ts retire */
#define RETIRE(slots) REPLACE(header[group], seen, seen & ~(slots))

/* memory/area.ts allocateChunk */
inline allocateChunk() {
  atomic { spare = (groupsUsed < GROUPS -> groupsUsed + 1 : 0); groupsUsed = MAX(groupsUsed, spare) }
}

/* split.ts beginSplit. `won` is false if there is no room. */
inline beginSplit() {
  if
  :: NEXT_BIT(seen) == 1 << MAX_DEPTH -> won = false
  :: else ->
    prefix = key & (NEXT_BIT(seen) - 1) | NEXT_BIT(seen);
    won = (directory[prefix] != 0);
    if
    :: !won && !spare -> allocateChunk()
    :: else
    fi;
    if
    :: !won && spare -> atomic { SWAP(directory[prefix], 0, spare); spare = (won -> 0 : spare); won = true }
    :: else
    fi;
    prefix = 0;
    if
    :: won -> REPLACE(header[group], seen, seen | SPLITTING)
    :: else
    fi
  fi
}

#ifdef NO_COPY_OVER_ZERO
#define COPY(place, value) place = value
#else
#define COPY(place, value) REPLACE(place, 0, value)
#endif

/* split.ts freeze */
inline freeze() {
  do
  :: word = words[AT(group, FIRST(slots))];
#ifndef NO_FREEZE_RECHECK
    REQUIRE(SAME_KEYS, splitOver);
#endif
#ifdef NO_FREEZE
    break
#else
    if
    :: word & FROZEN -> break
    :: else -> SWAP(words[AT(group, FIRST(slots))], word, word | FROZEN)
    fi;
    if
    :: won -> break
    :: else
    fi
#endif
  od
}

/* split.ts finishSplit. `chosen` is the slots that have moved. */
inline finishSplit() {
  half = directory[prefix | NEXT_BIT(seen)];
  slots = LIVE(seen);
  do
  :: slots ->
    print = prints[AT(group, FIRST(slots))];
    if
    :: print & NEXT_BIT(seen) ->
      freeze();
      COPY(prints[AT(half, FIRST(slots))], print);
      COPY(words[AT(half, FIRST(slots))], word & ~FROZEN);
      chosen = chosen | 1 << FIRST(slots)
    :: else
    fi;
    slots = slots & (slots - 1); print = 0; word = 0; won = false
  :: else -> break
  od;
  word = floor[group];
  REQUIRE(SAME_KEYS, splitOver);
#ifndef NO_FLOOR_COPY
  if
  :: word -> COPY(floor[half], word)
  :: else
  fi;
#endif
  COPY(header[half], EPOCH(seen) + ONE_DEEPER + NEXT_VERSION - SPLITTING + chosen);
  REPLACE(header[group], seen, seen + ONE_DEEPER + NEXT_VERSION - SPLITTING - chosen);
splitOver:
  half = 0; slots = 0; chosen = 0; print = 0; word = 0; won = false
}

/* find.ts walkHome, from any guess at all */
inline walkHome() {
  if
  :: prefix = 0
  :: MAX_DEPTH > 0 && key & 1 -> prefix = 1
  :: MAX_DEPTH > 1 && key & 2 -> prefix = key & 3
  fi;
  do
  :: if
    :: prefix -> group = directory[prefix]
    :: else -> group = ROOT
    fi;
    seen = header[group];
    if
    :: !seen -> prefix = (prefix > 1 -> prefix - 2 : 0)
    :: seen & SPLITTING ->
#ifndef NO_HELPING
      finishSplit();
#endif
      seen = 0
    :: seen && !(seen & SPLITTING) && (key & (NEXT_BIT(seen) - 1)) == prefix -> prefix = 0; break
    :: else -> prefix = prefix | (key ^ prefix) & -(key ^ prefix)
    fi
  od
}

/* find.ts findFingerprint. It leaves `address`, which is 0 for an absent key, `found` and `emptyAt`. */
inline find() {
  walkHome();
  /* The scan's loads are plain, so on ARM the floor's load may pass them. This is that worse order. */
  emptyAt = floor[group];
  slots = LIVE(seen);
  do
  :: slots && !address ->
    atomic {
      address = (prints[AT(group, FIRST(slots))] == key -> AT(group, FIRST(slots)) : 0);
      slots = (address -> 0 : slots & (slots - 1))
    }
  :: else -> break
  od;
  if
  :: address ->
    found = words[address];
#ifndef NO_FIND_RECHECK
    REQUIRE(SAME_KEYS, again);
#endif
    if
    :: found & FROZEN -> RETIRE(1 << address % SLOTS); goto again
    :: !(found & FROZEN) && DECODE(found, key) < VACANT -> emptyAt = floor[group]; seen = 0
    :: else -> emptyAt = DECODE(found, key); seen = 0
    fi
  :: else
  fi
}

/* survey.ts evict */
inline evict() {
  REQUIRE(words[victim] == victimWord, again);
  REQUIRE(SAME_KEYS, again);
#ifdef NO_FLOOR_FIRST
  SWAP(words[victim], victimWord, victimWord | FROZEN);
  atomic { crowded = true; floor[group] = MAX(floor[group], leastDebt) };
#else
  atomic { crowded = true; floor[group] = MAX(floor[group], leastDebt) };
  SWAP(words[victim], victimWord, victimWord | FROZEN);
#endif
  REQUIRE(won, again);
  chosen = 1 << victim % SLOTS
}

#ifdef NO_SPARING_TAGS
#define MAY_GO (!(word & FROZEN))
#else
#define MAY_GO (!(word & FROZEN) && step >= VACANT)
#endif

/* room.ts makeRoom, with survey.ts survey. `chosen` is the slots that are frozen. */
inline makeRoom() {
#if EAGER_DEPTH > 0
  if
  :: NEXT_BIT(seen) < 1 << EAGER_DEPTH ->
    beginSplit();
    REQUIRE(!won, again)
  :: else
  fi;
#endif
  mayForget = IS_FULL(floor[group]);
  slots = LIVE(seen);
  do
  :: slots ->
    word = words[AT(group, FIRST(slots))];
    step = DECODE(word, prints[AT(group, FIRST(slots))]);
    REQUIRE(SAME_KEYS, again);
    if
    :: word & FROZEN -> chosen = chosen | 1 << FIRST(slots)
    :: MAY_GO && mayForget && IS_FULL(step) ->
      SWAP(words[AT(group, FIRST(slots))], word, word | FROZEN);
      REQUIRE(won, again);
      chosen = chosen | 1 << FIRST(slots)
    :: MAY_GO && !(mayForget && IS_FULL(step)) && (!victim || step < leastDebt) ->
      leastDebt = step; victim = AT(group, FIRST(slots)); victimWord = word
    :: else
    fi;
    slots = slots & (slots - 1); word = 0; step = 0; won = false
  :: else -> mayForget = false; break
  od;
  if
  :: chosen
  :: else ->
    beginSplit();
    REQUIRE(!won, again);
    if
    :: victim -> evict()
    :: else ->
      /* Other threads hold every slot, so the answer is NO_ROOM. */
      crowded = true;
      goto done
    fi
  fi;
  SWAP(header[group], seen, seen - chosen);
  REQUIRE(won, again);
  seen = seen - chosen;
  chosen = 0; leastDebt = 0; victim = 0; victimWord = 0; won = false
}

#ifdef NO_VERSION_CHECK
#define MAY_PUBLISH (!(seen & SPLITTING))
#else
#define MAY_PUBLISH (EPOCH(seen) == epoch)
#endif

/* insert.ts fill */
inline fill() {
  /* A livelock of inserts is no cycle, because versions rise. No scenario needs this many. */
  CHECK(insertsEnd, epoch / NEXT_VERSION < VACANT);
#ifdef NO_TAG
  found = ENCODE(LEVEL(emptyAt, made), key);
#else
  found = ENCODE(epoch / NEXT_VERSION, key);
#endif
  prints[address] = key;
  words[address] = found;
  do
  :: seen = header[group];
    if
    :: MAY_PUBLISH ->
      SWAP(header[group], seen, seen - CLAIM(address % SLOTS) + (1 << address % SLOTS) + NEXT_VERSION);
      seen = 0
    :: else -> header[group] = header[group] & ~CLAIM(address % SLOTS); goto again
    fi;
    if
    :: won -> epoch = 0; break
    :: else
    fi
  od
}

/* insert.ts insert */
inline insert() {
  epoch = EPOCH(seen);
#ifdef NO_CLAIM_CHECK
  seen = header[group];
  REQUIRE(EPOCH(seen) == epoch, again);
#endif
  if
  :: FREE(seen)
  :: else -> makeRoom()
  fi;
  SWAP(header[group], seen, seen | CLAIM(FIRST(FREE(seen))));
  REQUIRE(won, again);
  address = AT(group, FIRST(FREE(seen)));
  seen = 0;
  won = false;
  fill()
}

inline forgetAttempt() {
  atomic {
    group = 0; address = 0; found = 0; emptyAt = 0; made = 0; seen = 0; epoch = 0; debtAtStart = 0;
    slots = 0; chosen = 0; word = 0; step = 0; leastDebt = 0; victim = 0; victimWord = 0;
    won = false; mayForget = false; isShort = false
  }
}

/* Whether a denial would be true at this instant is noted, for the check that may follow. */
inline readClock() {
  atomic { made = now; isShort = (ideal[key] >= now) }
}

#ifdef NO_BATCH_TAG_CHECK
#define IS_STORED address
#else
#define IS_STORED (address && DECODE(found, key) >= VACANT)
#endif

/* bucket/take.ts takeNow, or a peek through gate/decide.ts, in the retry loop: on `key`, then on `nextKey` unless it is 0. */
proctype thread(byte verb; byte key; byte nextKey) {
  byte group, address, found, emptyAt, made, spare, debtAtStart;
  byte prefix, half, slots, chosen, print, word, step, leastDebt, victim, victimWord;
  short seen, epoch;
  bool won, mayForget, isShort;

again:
  forgetAttempt();
  if
  :: verb == PEEK -> debtAtStart = ideal[key]
  :: verb == TAKE_IN_BATCH -> readClock()
  :: else
  fi;
  find();

  /* bucket/batch.ts takeRun: its time is older than the word. What it does not admit goes to a single call. */
  if
  :: verb == TAKE_IN_BATCH ->
    verb = TAKE;
    REQUIRE(IS_STORED && emptyAt < made, again)
  :: else -> readClock()
  fi;

  if
  :: verb == PEEK || emptyAt >= made ->
    /* find.ts confirmAbsence */
#ifndef NO_ABSENCE_CHECK
    REQUIRE(address || SAME_KEYS, again);
#endif
    if
    :: verb == PEEK -> CHECK(debtShown, LEVEL(emptyAt, made) >= debtAtStart)
    :: else -> CHECK(deniedTruly, isShort || crowded)
    fi
  :: else ->
    /* insert.ts insert and swapSlot */
    isShort = false;
    if
    :: address
    :: else -> insert()
    fi;
    atomic {
      SWAP(words[address], found, ENCODE(LEVEL(emptyAt, made) + 1, key));
      ideal[key] = (won -> LEVEL(ideal[key], made) + 1 : ideal[key]);
      CHECK(withinBound, !won || ideal[key] <= made)
    };
    REQUIRE(won, again)
  fi;

done:
  if
  :: nextKey -> key = nextKey; nextKey = 0; goto again
  :: else
  fi;
  atomic { forgetAttempt(); key = 0; spare = 0; running-- }
}

proctype tick() {
  now++
}

inline store(slot, key, tokens) {
  header[ROOT] = header[ROOT] | 1 << slot;
  prints[AT(ROOT, slot)] = key;
  ideal[key] = ORIGIN - tokens;
  words[AT(ROOT, slot)] = ENCODE(ideal[key], key)
}

inline start(verb, key, nextKey) {
  running++;
  run thread(verb, key, nextKey)
}

init {
  atomic { directory[0] = ROOT; header[ROOT] = READY; SCENARIO }
}

hidden byte each, level, place, home, slot, copies, held;

/* The debt that the table holds for a key is never less than the true one, nor more unless it is crowded. */
inline audit() {
  for (each : 1 .. 7) {
    /* A new half is home from the moment that it has a header. */
    place = 0;
    for (level : 0 .. MAX_DEPTH - 1) {
      home = directory[place | each & 1 << level];
      place = (header[home] -> place | each & 1 << level : place)
    };
    home = directory[place];
    copies = 0;
    held = 0;
    for (slot : 0 .. SLOTS - 1) {
      if
      :: header[home] & 1 << slot && prints[AT(home, slot)] == each ->
        copies++;
        held = DECODE(words[AT(home, slot)], each)
      :: else
      fi
    };
    held = LEVEL((held < VACANT -> floor[home] : held), now);
    CHECK(storedOnce, copies <= 1);
    CHECK(debtKept, held >= ideal[each]);
    CHECK(debtExact, crowded || held == LEVEL(ideal[each], now))
  }
}

/* Audits every state after `init`. A thread that spins or blocks for ever shows as an acceptance cycle. */
never {
  true;
accept:
  do
  :: d_step { running > 0; audit(); skip }
  od
}
