// How to take each guard out of the kernel. An edit is a file in assembly/, a text, and what replaces that text.
// In the replacement, `$&` is the text, and `OFF` is true while the guard is switched off.

/** Uses `instead` in place of the expression `text`. */
const swap = (file, text, instead) => [file, text, `(OFF ? (${instead}) : ($&))`];
/** Skips the statement that begins with `text`. */
const skip = (file, text) => [file, text, 'if (!OFF) $&'];
/** Runs one more statement before the one that begins with `text`. */
const before = (file, text, statement) => [file, text, `if (OFF) { ${statement}; } $&`];
const imports = (file, names, from) => [file, '\n@external', `\nimport { ${names} } from '${from}';$&`];

export const GUARDS = {
  // The kernel does without this one. On ARM, the load of the floor may pass the plain loads of the scan.
  NO_SCAN_BEFORE_FLOOR: [
    [
      'table/find.ts',
      'let slots = likelySlots',
      'const earlyFloor = OFF ? atomic.load<i64>(group, FLOOR) : 0; $&',
    ],
    ['table/find.ts', 'Found.atFloor = true;', '$& if (OFF) { Found.word = earlyFloor; return; }'],
  ],

  // The guards of test/model/table.pml.
  NO_VERSION_CHECK: [swap('table/insert.ts', 'epochOf(header) !== epoch', 'false')],
  NO_SPARING_TAGS: [swap('table/survey.ts', 'word < VACANT', 'false')],
  NO_TAG: [
    imports('table/insert.ts', 'Limit, Now', '../call'),
    swap('table/insert.ts', 'epoch / NEXT_VERSION', 'max(Found.word, Now.made - Limit.capacity) as u64'),
  ],
  NO_BATCH_TAG_CHECK: [swap('bucket/batch.ts', 'Found.atFloor', '!Found.address')],
  NO_SALT: [
    // The swap then compares the word alone, whichever key has the slot now.
    before(
      'table/insert.ts',
      'const expected = Found.slotValue',
      `const owner = load<u64>(Found.address - 128);
       Found.slotValue = encode(decode(Found.slotValue, Found.fingerprint), owner);
       Found.fingerprint = owner`,
    ),
  ],
  NO_FLOOR_FIRST: [
    before(
      'table/survey.ts',
      'if (Victim.isOnLine)',
      'if (!discard(address, Victim.slotValue, Victim.fingerprint)) return false',
    ),
  ],
  NO_CLAIM_CHECK: [
    before(
      'table/insert.ts',
      'if (!freeSlots(Found.header))',
      `const latest = atomic.load<u64>(group, HEADER);
       if (epochOf(latest) !== epochOf(Found.header)) return RETRY;
       Found.header = latest`,
    ),
  ],
  NO_FIND_RECHECK: [swap('table/find.ts', '!sameKeys(group, header)', 'false')],
  NO_FREEZE: [['table/split.ts', 'word & FROZEN ||', 'OFF || $&']],
  NO_FREEZE_RECHECK: [['table/split.ts', ') return 0;', ' && !OFF$&']],
  NO_COPY_OVER_ZERO: [
    before(
      'table/split.ts',
      'atomic.cmpxchg<u64>(wordAt(half',
      'atomic.store<u64>(wordAt(half, slot), word & ~FROZEN)',
    ),
  ],
  NO_ABSENCE_CHECK: [swap('gate/save.ts', 'confirmAbsence()', 'true')],
  NO_HELPING: [['table/find.ts', 'finishSplit(group, header, prefix);', '{ if (!OFF) $& }']],
  NO_FLOOR_COPY: [skip('table/split.ts', 'if (floor)')],

  // The guards of test/model/limit.pml.
  NO_WORD_BEFORE_CLOCK: [
    before(
      'bucket/take.ts',
      'const steps = lineSteps(cost)',
      'Found.word = atomic.load<i64>(Limit.limiter, WORD)',
    ),
  ],
  NO_CLOCK_AFTER_RACE: [['bucket/take.ts', '!takeAgain(steps)) return', '$& OFF && limitStands() ? SHORT :']],
  NO_PENDING: [
    before(
      'limit.ts',
      'return publish(limit, true)',
      `store<i64>(limit, Now.time, START);
       store<i64>(limit, Now.made, BASE);
       adoptNextSlope(limit);
       return publish(limit, false)`,
    ),
  ],
  NO_HEAD_BEFORE_CLOCK: [before('limit.ts', 'if (!limitStands())', 'findLimit(Limit.limiter, Found.cell)')],
  NO_HEAD_AFTER_CLOCK: [swap('limit.ts', '!limitStands()', 'false')],
  NO_HEAD_VERSION: [['limit.ts', 'successor(head,', 'successor(OFF ? 0 : head,']],

  // Limits, refunds, undo, reset and turns.
  NO_LIMIT_NOTE_FIRST: [skip('limit.ts', 'noteDraft(LIMIT_DRAFT, 0)')],
  NO_CAPACITY_RECHECK: [swap('table/survey.ts', '!limitStands()', 'false')],
  NO_RESET_CHECK: [swap('bucket/take.ts', '!mayBeFromReset()', 'true')],
  NO_BATCH_RESET_CHECK: [swap('bucket/batch.ts', 'mayBeFromReset()', 'false')],
  NO_REFUND_RETRY: [['gate/save.ts', 'if (!swapWord(word)) return', '$& OFF ? GRANTED :']],
  NO_REFUND_RECHECK: [swap('gate/adjust.ts', 'isAsFound()', 'true')],
  NO_UNDO_DISCOUNT: [before('gate/adjust.ts', 'const isLastTake', 'return steps')],
  NO_UNDO_ORDER_CHECK: [swap('gate/adjust.ts', 'Bucket.spent >= expected - 1', 'true')],
  NO_UNDO_WINDOW: [swap('gate/adjust.ts', 'ticket === fixedTicket()', 'true')],
  NO_UNDO_SLICE: [['gate/adjust.ts', 'steps = removeTake(', 'if (OFF) return refund(form, steps); $&']],
  NO_TURN_ORDER: [swap('gate/turn.ts', '!passesTurn()', 'false')],
  NO_TURN_OWNER: [swap('gate/turn.ts', '!isMine', 'false')],
  NO_TURN_LAPSE: [swap('gate/load.ts', 'Stored.turnOwner === Thread.name', 'true')],

  // Records.
  NO_RECORD_VERSION: [swap('record/word.ts', 'version & VERSION_MASK', '0')],
  NO_RECORD_RECHECK: [swap('gate/save.ts', 'atomic.load<u64>(Found.address) === Found.slotValue', 'true')],
  NO_STACK_VERSION: [['memory/atomics.ts', 'successor(top,', 'successor(OFF ? 0 : top,']],
  NO_NOTE_FIRST: [skip('gate/save.ts', 'noteDraft(SPARE_NODES, 0)')],
  NO_KEEPING_DRAFTS: [skip('gate/save.ts', 'noteDraft(SPARE_NODES, Draft.first)')],
  NO_FREEING_REPLACED: [skip('gate/save.ts', 'freeRecord(Found.word)')],
  NO_FREEING_SURPLUS: [skip('record/draft.ts', 'freeChain(rest)')],
  NO_VACANT: [swap('table/survey.ts', 'encode(VACANT, fingerprint)', 'slotValue')],
  NO_SWAP_BEFORE_FREEING: [
    before('table/survey.ts', 'const last =', 'slotValue = atomic.load<u64>(address)'),
  ],
  NO_SURVEY_RECHECK: [swap('table/survey.ts', '!sameKeys(group, header)', 'false')],

  // Shared debts.
  NO_DEBT_FIRST: [
    before(
      'table/survey.ts',
      'count(CROWDED, 1)',
      'if (!discard(address, Victim.slotValue, Victim.fingerprint)) return false',
    ),
  ],
  NO_FRESH_DATE: [['table/survey.ts', 'f64, monotonicClock())', 'f64, OFF ? Now.time : monotonicClock())']],
  NO_FRESH_END: [swap('table/survey.ts', 'timeAtWall as f64', 'Now.time as f64')],
  NO_TIME_OF_WALL: [swap('gate/forms.ts', 'timeOfWallReading()', 'Now.time')],

  // Blocks.
  NO_SPARING_BLOCKS: [
    ['table/survey.ts', '> Now.time) return Infinity', '> Now.time && !OFF) return Infinity'],
  ],
  NO_BLOCKS_END_FIRST: [
    before(
      'gate/blocks.ts',
      'raise<i64>(BLOCKS_END',
      'const answer = save(form); raise<i64>(BLOCKS_END, Bucket.blockEnd); return answer',
    ),
  ],
  NO_BLOCK_AFTER_CLOCK: [
    ['gate/find-own.ts', 'Terms.form = form;', '$& if (OFF) readKeyBlock();'],
    before('gate/find-own.ts', 'Found.keyBlockEnd = 0', 'return'),
  ],
  NO_WINDOW_RECHECK: [swap('gate/decide.ts', 'hasWindowEnded()', 'false')],
  NO_BLOCK_RECHECK: [swap('gate/find-own.ts', 'atomic.load<u64>(Found.address) === Found.slotValue', 'true')],
  NO_BLOCK_ABSENCE_CHECK: [swap('gate/find-own.ts', '!confirmAbsence()', 'false')],

  // Clearing.
  NO_FREEING_CLEARED: [skip('table/insert.ts', 'if (leftBehind &&')],
  NO_CLAIMED_SLOT_CHECK: [skip('table/clear.ts', 'if (!(freeSlots(before)')],
  NO_CLEAR_HELPING: [swap('table/clear.ts', 'header & SPLITTING', '0')],
};
