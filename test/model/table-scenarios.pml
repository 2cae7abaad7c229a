/*
 * What table.pml starts from. `store(slot, key, tokens)` puts a key in the root group, and
 * `start(verb, key, nextKey)` starts a thread. Odd keys move in the first split.
 */
#if defined(ONE_NEW_KEY)
/* Three threads add one key that has two tokens. */
#define SCENARIO start(TAKE, 1, 0); start(TAKE, 1, 0); start(TAKE, 1, 0)

#elif defined(FORGETTING)
/* Two new keys take the places of two full ones, and one of those comes back. */
#define SCENARIO store(0, 1, 2); store(1, 2, 2); start(TAKE, 3, 1); start(TAKE, 4, 0)

#elif defined(REFILL)
/* A key fills up, is forgotten and comes back, while a batch holds an older time. */
#define CAPACITY 1
#define SCENARIO store(0, 1, 0); store(1, 2, 0); run tick(); start(TAKE, 3, 1); start(TAKE_IN_BATCH, 1, 0)

#elif defined(EVICTION)
/* A key is evicted while two threads want its last token. */
#define SCENARIO store(0, 1, 1); store(1, 2, 0); start(TAKE, 3, 0); start(TAKE, 1, 0); start(TAKE, 1, 0)

#elif defined(SPLIT)
/* Both keys move and a new one takes their place, while two other threads use them and help. */
#define MAX_DEPTH 1
#define GROUPS 2
#define EAGER_DEPTH 1
#define SCENARIO store(0, 1, 1); store(1, 3, 1); start(TAKE, 2, 2); start(TAKE, 3, 0); start(PEEK, 1, 0)

#elif defined(LAST_GROUP)
/* One thread gets the last group and splits; the other finds none left and evicts. */
#define MAX_DEPTH 1
#define GROUPS 2
#define SCENARIO store(0, 1, 1); store(1, 3, 0); start(TAKE, 2, 1); start(TAKE, 4, 0)

#elif defined(TWO_SPLITS)
/* The new half splits too, perhaps before the first split is finished. */
#define MAX_DEPTH 2
#define GROUPS 3
#define SCENARIO store(0, 1, 1); store(1, 3, 1); start(TAKE, 7, 0); start(TAKE, 3, 5)
#endif

#ifndef CAPACITY
#define CAPACITY 2
#endif
#ifndef GROUPS
#define MAX_DEPTH 0
#define GROUPS 1
#endif
#ifndef EAGER_DEPTH
#define EAGER_DEPTH 0
#endif
