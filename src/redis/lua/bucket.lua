-- The arithmetic of a token bucket, which the table's bucket and a key's own buckets share.
--
-- A bucket holds `steps` whole steps, below 0 in debt, and a `fraction` of one more. They are kept apart so that
-- costs add exactly and rounding cannot build up. It held them at the time `stamp`, and gains `slope` steps each
-- microsecond from then. A stamp lies ahead during a pause, and after the server's clock has stepped back.
local now = require('batch').now
local min, max = math.min, math.max

local bucket = {}

-- Adds any amount, whole or not.
function bucket.add(gate, amount)
  local sum = gate.fraction + amount
  local fraction = sum % 1
  gate.steps, gate.fraction = gate.steps + (sum - fraction), fraction
end

function bucket.cut_to(gate, most)
  if gate.steps >= most then
    gate.steps, gate.fraction = most, TIE
  end
end

function bucket.fill(gate)
  gate.steps, gate.fraction, gate.stamp = gate.capacity, TIE, now
end

-- The most that a caller can find in the bucket: a waiter that is `late` may use what overflowed meanwhile.
function bucket.ceiling(gate, late)
  local overflow = late * gate.slope
  return gate.capacity + (overflow - overflow % 1)
end

-- Turns a level that was counted in steps of 10^-exponent of a token into the gate's steps. Returns the factor.
function bucket.convert(gate, exponent)
  if exponent == gate.exponent then
    bucket.add(gate, 0)
    return 1
  end
  local up, down = 10 ^ max(gate.exponent - exponent, 0), 10 ^ max(exponent - gate.exponent, 0)
  local whole = math.floor(gate.steps * up / down)
  local rest = (gate.steps * up - whole * down + gate.fraction * up) / down
  gate.steps, gate.fraction = whole, 0
  bucket.add(gate, rest)
  return up / down
end

function bucket.is_paused(gate)
  return gate.stamp > now and gate.steps <= 0
end

function bucket.available(gate)
  return gate.steps
end

function bucket.take(gate, cost)
  gate.steps = gate.steps - cost
end

-- Returns false if the debt would be too deep to count exactly.
function bucket.penalize(gate, cost)
  gate.steps = gate.steps - cost
  return gate.steps >= -MOST_DEBT
end

-- During a pause a refund lowers a debt, and never leaves tokens.
function bucket.refund(gate, amount)
  local most = bucket.is_paused(gate) and 0 or gate.capacity
  local part = amount % 1
  gate.steps = gate.steps + (amount - part)
  bucket.add(gate, part)
  bucket.cut_to(gate, most)
end

-- Gives back a take, less what the refill has already made up for. If others have taken since, a lost race
-- gives back less than a late undo does: several undos out of order could otherwise make tokens.
function bucket.undo(gate, cost, take)
  local refilled = max(now - take.at, 0) * gate.slope
  local still_spent = take.spent - refilled
  local spent = gate.capacity - gate.steps - gate.fraction
  local rounding = 1e-6 + take.spent * 1e-14
  -- Less than that may mean that an older take was undone, which can hide a newer one.
  local least = still_spent > gate.capacity and 0 or still_spent - rounding
  if still_spent > 0 and spent >= least and spent <= still_spent + rounding then
    bucket.refund(gate, cost)
  else
    bucket.refund(gate, max(min(take.late and still_spent or cost - refilled, cost), 0))
  end
end

function bucket.pause(gate, span)
  bucket.cut_to(gate, 0)
  gate.stamp = max(gate.stamp, now + span)
end

function bucket.report(gate)
  -- A deep debt that is read in much finer steps could overflow the reply's 64 bits.
  local steps = gate.steps > -1e18 and gate.steps or -1e18
  return steps, gate.fraction * FRACTION_UNITS, gate.stamp - now, 0
end

-- Makes a form of limit from this arithmetic and a way to load and save it.
function bucket.form(load, save)
  return {
    load = load,
    save = save,
    available = bucket.available,
    take = bucket.take,
    penalize = bucket.penalize,
    refund = bucket.refund,
    undo = bucket.undo,
    pause = bucket.pause,
    is_paused = bucket.is_paused,
    fill = bucket.fill,
    report = bucket.report,
  }
end

return bucket
