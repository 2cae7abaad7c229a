-- A fixed window: `spent` steps in the window that `ends`, and a `carry` of penalties that did not fit in it.
local quota = require('quota')
local records = require('record')
local now, pack, read = require('batch').now, struct.pack, struct.unpack
local min, max = math.min, math.max

-- The exponent, the window's end, spent and carry. A record with only this entry is 44 bytes, which is the
-- most that Redis keeps in one allocation.
local LAYOUT = '<Bddd'
-- An entry outlasts its window by up to a minute, in case the clock steps back into it.
local GRACE = 60e6
-- A run of calendar windows is never longer than a run of average ones by this much.
local CALENDAR_SLACK = 4 * 86400e6

local fixed = { available = quota.available }

-- Finds the end of the present window, and of the next. Lua has no calendar, so for days and months the caller
-- sends the `edges` of the windows around what it takes the time to be. Returns false if it was too far out.
function fixed.prepare(gate)
  local edges = gate.edges
  if not edges then
    gate.present_end = now - now % gate.per + gate.per
    gate.next_end = gate.present_end + gate.per
    return true
  end
  for index = 2, #edges - 1 do
    if edges[index - 1] <= now and now < edges[index] then
      gate.present_end, gate.next_end = edges[index], edges[index + 1]
      return true
    end
  end
  return false
end

function fixed.fill(gate)
  gate.spent, gate.carry = 0, 0
end

-- Each window that has begun since the stored one ended has paid off a quota of the carry.
local function start_window(gate, windows_passed)
  gate.spent, gate.carry = 0, max(gate.carry - (windows_passed - 1) * gate.capacity, 0)
  if gate.capacity == 0 then
    gate.carry = 0
  end
end

function fixed.load(gate)
  local present_end = gate.present_end
  local body = gate.record.bodies[gate.id]
  gate.ends, gate.is_stale = present_end, false
  if not body then
    fixed.fill(gate)
    return true
  end
  local exponent, ends, spent, carry = read(LAYOUT, body)
  if exponent ~= gate.exponent then
    spent, carry = quota.convert(gate, spent, exponent), quota.convert(gate, carry, exponent)
  end
  gate.spent, gate.carry = spent, carry
  if ends <= now then
    start_window(gate, max(math.floor((present_end - ends) / gate.per + 0.5), 1))
  elseif ends > present_end and ends <= gate.next_end then
    -- The clock has stepped back a little, and the later window stands.
    gate.ends = ends
  else
    -- If it has stepped back further, what was spent counts in the present window and ends with it.
    gate.is_stale = ends ~= present_end
  end
  if gate.carry > 0 then
    -- A new window has room for some of the carry, and so has a quota that has been raised.
    local owed = gate.carry
    gate.carry = 0
    fixed.penalize(gate, owed)
  end
  return true
end

function fixed.save(gate)
  local ends = gate.ends + (gate.per < GRACE and gate.per or GRACE)
  if gate.carry > 0 then
    ends = ends + math.ceil(gate.carry / gate.capacity) * gate.per + (gate.edges and CALENDAR_SLACK or 0)
  elseif gate.spent == 0 then
    ends = now
  end
  records.put(gate.record, gate.id, pack(LAYOUT, gate.exponent, gate.ends, gate.spent, gate.carry), ends)
end

function fixed.take(gate, cost)
  gate.spent = gate.spent + cost
end

-- A quota of 0 could never pay off a carry, so it has none.
function fixed.penalize(gate, cost)
  local fits = gate.capacity == 0 and cost or min(max(gate.capacity - gate.spent, 0), cost)
  gate.spent, gate.carry = gate.spent + fits, gate.carry + (cost - fits)
  return gate.spent + gate.carry <= MOST_DEBT
end

function fixed.refund(gate, amount)
  local from_carry = min(gate.carry, amount)
  gate.spent, gate.carry = max(gate.spent - (amount - from_carry), 0), gate.carry - from_carry
end

-- `take.at` is the end of the window that the take was in.
function fixed.undo(gate, cost, take)
  if take.at == gate.ends then
    fixed.refund(gate, cost)
  end
end

function fixed.report(gate)
  return gate.spent, gate.ends - now, gate.carry, 0
end

return fixed
