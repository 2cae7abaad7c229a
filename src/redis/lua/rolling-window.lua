-- A rolling window: a `log` of slices, oldest first, each with the time at which its steps come back.
--
-- Takes in one fiftieth of the window share a slice, which comes back `per` after the latest of them. So the log
-- has at most 51 slices. It stays packed in a string, since most calls touch only its two ends.
local quota = require('quota')
local records = require('record')
local now, pack, read = require('batch').now, struct.pack, struct.unpack
local min, max = math.min, math.max

local SLICES = 50
-- The exponent and the sum of the slices. The log follows.
local HEADER = '<Bd'
local SLICE, SLICE_SIZE = '<dd', 16

local rolling = { available = quota.available }

local function slice_number(gate, returns_at)
  return math.floor((returns_at - gate.per) / (gate.per / SLICES))
end

-- When the newest slice comes back, and its steps. The log must not be empty.
local function newest(gate)
  return read(SLICE, gate.log, #gate.log - SLICE_SIZE + 1)
end

-- Writes the log again with `change(returns_at, steps)` as each slice's steps. Empty slices are left out.
local function rewrite(gate, change)
  local log, spent = '', 0
  for at = 1, #gate.log, SLICE_SIZE do
    local returns_at, steps = read(SLICE, gate.log, at)
    steps = change(returns_at, steps)
    if steps > 0 then
      log, spent = log .. pack(SLICE, returns_at, steps), spent + steps
    end
  end
  gate.log, gate.spent = log, spent
end

function rolling.fill(gate)
  gate.log, gate.spent = '', 0
end

function rolling.load(gate)
  local body = gate.record.bodies[gate.id]
  if not body then
    rolling.fill(gate)
    return true
  end
  local exponent, spent, at = read(HEADER, body)
  while at <= #body do
    local returns_at, steps = read(SLICE, body, at)
    if returns_at > now then
      break
    end
    at, spent = at + SLICE_SIZE, spent - steps
  end
  gate.log, gate.spent = body:sub(at), spent
  if exponent ~= gate.exponent then
    rewrite(gate, function(_, steps)
      return quota.convert(gate, steps, exponent)
    end)
  end
  return true
end

function rolling.save(gate)
  local body = pack(HEADER, gate.exponent, gate.spent) .. gate.log
  records.put(gate.record, gate.id, body, gate.log == '' and now or newest(gate))
end

function rolling.take(gate, cost)
  local log, returns_at, steps = gate.log, now + gate.per, cost
  if log ~= '' then
    local last_returns_at, last_steps = newest(gate)
    -- After the clock has stepped back, takes join the newest slice, which keeps the log in order.
    returns_at = max(returns_at, last_returns_at)
    if slice_number(gate, returns_at) == slice_number(gate, last_returns_at) then
      log, steps = log:sub(1, -SLICE_SIZE - 1), last_steps + cost
    end
  end
  gate.log, gate.spent = log .. pack(SLICE, returns_at, steps), gate.spent + cost
end

function rolling.penalize(gate, cost)
  if cost > 0 then
    rolling.take(gate, cost)
  end
  return gate.spent <= MOST_DEBT
end

-- A refund does not know its take, so it comes off the oldest slices, which is the safe end.
function rolling.refund(gate, amount)
  rewrite(gate, function(_, steps)
    local given = min(steps, amount)
    amount = amount - given
    return steps - given
  end)
end

-- `take.at` is when the take was due to come back.
function rolling.undo(gate, cost, take)
  local slice = slice_number(gate, take.at)
  rewrite(gate, function(returns_at, steps)
    return slice_number(gate, returns_at) == slice and steps - cost or steps
  end)
end

-- The microseconds until `wanted` steps of the quota are free, or until all have come back.
local function time_until_free(gate, wanted)
  local lacking, at, returns_at = gate.spent + wanted - gate.capacity, 1, now
  while lacking > 0 and at <= #gate.log do
    local steps
    returns_at, steps, at = read(SLICE, gate.log, at)
    lacking = lacking - steps
  end
  return returns_at - now
end

-- The steps spent; then the time until all are back, until `unpaid` steps fit, and until one more token does.
function rolling.report(gate, unpaid)
  if gate.log == '' then
    return 0, 0, 0, 0
  end
  local token, free = 10 ^ gate.exponent, max(gate.capacity - gate.spent, 0)
  local one_more = min(free - free % token + token, gate.capacity)
  local wait = unpaid > 0 and time_until_free(gate, unpaid) or 0
  return gate.spent, newest(gate) - now, wait, time_until_free(gate, one_more)
end

return rolling
