-- What refuses a call whatever its tokens: the key's block, and the turn of another instance's waiters.
local records = require('record')
local now = require('batch').now

-- A turn is its owner, and since when the owner's queue has waited. Its id is that of its limit, negated.
local TURN_LAYOUT = '<c1dd'

local holds = {}

-- The microseconds until the key's block ends; 0 if it has none.
function holds.blocked_for(record)
  return (record.ends[BLOCK_ID] or now) - now
end

-- Of two blocks, the later end holds.
function holds.block(record, span)
  if span > holds.blocked_for(record) then
    records.put(record, BLOCK_ID, 'x', now + span)
  end
end

function holds.lift_block(record)
  records.remove(record, BLOCK_ID)
end

-- If the turn keeps this caller out, returns the microseconds until it lapses. A waiter brings a `claim`,
-- which passes its own instance's turn and the turn of a queue that has waited less.
function holds.turn_against(gate, claim)
  local body = gate.record.bodies[-gate.id]
  if not body then
    return nil
  end
  local _, owner, since = struct.unpack(TURN_LAYOUT, body)
  if claim and (owner == claim.owner or now - claim.waited < since) then
    return nil
  end
  return gate.record.ends[-gate.id] - now
end

function holds.take_turn(gate, claim, span)
  if not holds.turn_against(gate, claim) then
    records.put(gate.record, -gate.id, struct.pack(TURN_LAYOUT, 't', claim.owner, now - claim.waited), now + span)
  end
end

function holds.give_up_turn(gate, claim)
  local body = gate.record.bodies[-gate.id]
  if body and select(2, struct.unpack(TURN_LAYOUT, body)) == claim.owner then
    records.remove(gate.record, -gate.id)
  end
end

return holds
