import { createHash } from 'node:crypto';

/** What the script does to a bucket. Each verb reads a `cost` in steps, and some a `bound`. */
export const Verb = {
  /** Takes `cost` if it is there within `bound` µs, going into debt until then. */
  take: 0,
  /** Answers as `take` would, and changes nothing. */
  look: 1,
  /** Takes as much of `bound` steps as there is, if that is at least `cost`. */
  lease: 2,
  /** Gives back what is left of a lease, unless the bucket has been paused since. */
  release: 3,
  refund: 4,
  /** Refunds bookings if the debt still ends at server time `bound`: nobody has booked or paused since. */
  cancel: 5,
  /** Stops the refill for `bound` µs. */
  pause: 6,
  reset: 7,
} as const;
export type Verb = (typeof Verb)[keyof typeof Verb];

/** In place of the steps granted: the call changed nothing. */
export const REFUSED = -1;
/** In place of the steps granted: the key holds something other than a version-1 bucket. */
export const UNREADABLE = -2;
/** In place of the answers: the batch came after its deadline, and was not run. */
export const LATE = -3;
/** In place of the answers: the batch has run before, and its client has sent it again. */
export const REPEATED = -4;

/** The deepest debt, in steps, that a double holds exactly beside a full bucket. */
export const MOST_DEBT = 8e15;
/** As the `bound` of a take: any wait. JSON has no Infinity. */
export const ANY_WAIT_US = 1e300;
const LONGEST_LIFE_MS = 100 * 365.25 * 86_400_000;
/** Two ends of a debt this close are one: a double holds today's time to a quarter of a µs. */
export const SAME_TIME_US = 2;
/** A reply holds only integers, so a part of a step comes back in these units. */
export const FRACTION_UNITS = 2 ** 48;

/**
 * Runs a batch of calls, in order, on the server's clock.
 *
 * KEYS: a bucket for each call, then the sender's receipt.
 * ARGV: the batch's serial number; a JSON array of its deadline (µs), then eight numbers for each run of like
 * calls; and the receipt's life (ms).
 * Reply: the time (µs), then for each call the steps granted, the bucket's steps and its fraction.
 * While the refill is stopped, the last is a pair: the fraction, and the µs until it starts.
 *
 * Whole steps and the part of a step are stored apart, so that costs add exactly and rounding cannot build up.
 */
export const SCRIPT = `
local keys, call, pack, read, min, max = KEYS, redis.call, struct.pack, struct.unpack, math.min, math.max
local LAYOUT, LENGTH, VERSION = '<BBddddd', 42, 1
-- A head start, far below one step, so that a sum of rounded refills still reaches a tie.
local TIE = 1e-9

local time = call('TIME')
local now = time[1] * 1e6 + time[2]
local plan = cjson.decode(ARGV[2])
local stored = call('MGET', unpack(keys))
if stored[#keys] == ARGV[1] then return { now, ${REPEATED} } end
if now > plan[1] then return { now, ${LATE} } end

-- For each key that changed, where in stored its new value is. Its new life takes the same place in lives.
local places, lives = {}, { unpack(stored) }
local reply, index = { now, 0, 0, 0 }, 0
for run = 2, #plan, 8 do
  local count, verb, cost, bound, exponent, capacity, slope, age = unpack(plan, run, run + 7)
  for _ = 1, count do
    index = index + 1
    local key = keys[index]
    local place = places[key] or index
    local value = stored[place]
    local version, oldExponent, oldSlope = VERSION, exponent, slope
    local steps, fraction, stamp, largest = capacity, TIE, now, capacity
    local granted, changed = ${REFUSED}, false
    if value and #value == LENGTH then
      version, oldExponent, steps, fraction, stamp, oldSlope, largest = read(LAYOUT, value)
    end

    if value and #value ~= LENGTH or version ~= VERSION then
      granted, steps, fraction, stamp = ${UNREADABLE}, 0, 0, now
    else
      if value then
        if oldExponent ~= exponent then
          local up, down = 10 ^ max(exponent - oldExponent, 0), 10 ^ max(oldExponent - exponent, 0)
          local whole = math.floor(steps * up / down)
          fraction = (steps * up - whole * down + fraction * up) / down
          steps, oldSlope, largest = whole, oldSlope * up / down, largest * up / down
        end
        -- Under another limit even a refusal writes, since the key's life was worked out for the old one.
        changed = oldSlope ~= slope or largest < capacity
        if largest < capacity then largest = capacity end
        if now > stamp then
          -- A rate counts only from when the caller took it up, so a new limit does not refill the past.
          local span = now - stamp
          if span > age then
            fraction = fraction + (span - age) * oldSlope
            span = age
          end
          fraction, stamp = fraction + span * slope, now
        end
        local part = fraction % 1
        steps, fraction = steps + (fraction - part), part
        if steps >= capacity then steps, fraction = capacity, TIE end
      end

      if verb <= ${Verb.look} then
        local left = steps - cost
        if left >= 0 or cost == 0
          or left >= -${MOST_DEBT} and stamp - now - (left + fraction) / slope <= bound
        then
          granted = cost
        end
        if verb == ${Verb.look} then
          changed = false
        elseif granted > 0 then
          steps, changed = left, true
        end
      elseif verb == ${Verb.lease} then
        if steps >= cost then
          granted = min(steps, bound)
          steps, changed = steps - granted, true
        end
      elseif verb == ${Verb.pause} then
        -- A debt is paid off during the pause, so the later of the two ends holds and never their sum.
        local thaw = max(stamp, now + bound)
        fraction, stamp = fraction + (thaw - stamp) * slope, thaw
        steps, fraction = steps + (fraction - fraction % 1), fraction % 1
        if steps >= 0 then steps, fraction = 0, TIE end
        granted, changed = 0, true
      elseif verb == ${Verb.reset} then
        granted, steps, stamp, largest, changed = 0, capacity, now, capacity, true
      elseif verb == ${Verb.refund} then
        if stamp > now and steps <= 0 and steps + cost > 0 then
          -- As in memory, a refund shortens a pause and does not break into it.
          local thaw = max(now, stamp - math.ceil((steps + cost + fraction) / slope))
          -- The slope comes rounded up, which here would cost a tie.
          fraction, stamp = fraction - (stamp - thaw) * slope * (1 - 2 ^ -49), thaw
          steps, fraction = steps + (fraction - fraction % 1), fraction % 1
        end
        granted, steps, changed = cost, min(steps + cost, capacity), true
      elseif stamp == now or steps + cost <= 0 then
        -- A release or a cancel, which must leave a pause whole.
        local paidAt = stamp - (steps + fraction) / slope
        if verb == ${Verb.release} or steps < 0 and math.abs(paidAt - bound) <= ${SAME_TIME_US} then
          granted, steps, changed = cost, min(steps + cost, capacity), true
        end
      end

      if changed then
        places[key] = place
        stored[place] = pack(LAYOUT, VERSION, exponent, steps, fraction, stamp, slope, largest)
        -- A missing key is full under every limit, so this one stays until the largest that used it is full.
        local life = (stamp - now + (largest - steps) / slope) / 1000
        lives[place] = life < ${LONGEST_LIFE_MS} and life + -life % 1 or ${LONGEST_LIFE_MS}
      end
    end

    local at = index * 3
    reply[at - 1] = granted
    -- A deep debt read in much finer steps could overflow the reply's 64 bits.
    reply[at] = steps > -1e18 and steps or -1e18
    fraction = fraction * ${FRACTION_UNITS}
    reply[at + 1] = stamp > now and { fraction, stamp - now } or fraction
  end
end

if next(places) then
  call('SET', keys[#keys], ARGV[1], 'PX', ARGV[3])
  local lastLife, text
  for key, place in next, places do
    local life = lives[place]
    if life > 0 then
      if life ~= lastLife then lastLife, text = life, string.format('%d', life) end
      call('SET', key, stored[place], 'PX', text)
    else
      call('DEL', key)
    end
  end
end
return reply
`;

/** Clients can be set to give integers as strings. */
export type Reply = (number | string | (number | string)[])[];

export const SCRIPT_SHA = createHash('sha1').update(SCRIPT).digest('hex');
