-- Judges a cost on each of a call's gates, and takes all of them or none.

-- How long a bucket that has waiters outlasts being full, so that a late waiter finds what has overflowed.
local LINGER = 1e6

local function judge(gate, claim)
  if gate.cost == 0 then
    return ALLOWED
  elseif gate.cost > gate.capacity then
    return NEVER
  end
  local entries = gate.record.bodies
  if entries[BLOCK_ID] then
    return BLOCKED
  end
  gate.turn = entries[-gate.id] and require('holds').turn_against(gate, claim)
  if gate.turn then
    return TURN
  end
  return gate.form.available(gate) >= (gate.need or gate.cost) and ALLOWED or SHORT
end

-- A lease takes as much as there is, up to `most`.
local function take(gate)
  gate.taken = gate.most and math.min(gate.form.available(gate), gate.most) or gate.cost
  gate.form.take(gate, gate.taken)
end

return function(call)
  local gates, claim, is_allowed = call.gates, call.claim, true
  for index = 1, #gates do
    local gate = gates[index]
    gate.status = judge(gate, claim)
    is_allowed = is_allowed and gate.status == ALLOWED
  end
  if not (call.takes or call.blocks) then
    return
  end
  for index = 1, #gates do
    local gate = gates[index]
    if is_allowed and call.takes and gate.cost > 0 then
      take(gate)
    elseif call.blocks and gate.status == SHORT and gate.block > 0 then
      require('holds').block(gate.record, gate.block)
    end
    if gate.taken > 0 or gate.is_stale or claim and gate.slope then
      gate.form.save(gate, claim and LINGER or 0)
    end
  end
end
