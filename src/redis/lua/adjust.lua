-- The verbs that change one gate whatever its tokens. `gate.cost` is in steps, and `call.span` in microseconds.
local holds = require('holds')

local adjust = {}

local function save(gate)
  gate.form.save(gate, 0)
end

local function is_paused(gate)
  return gate.form.is_paused and gate.form.is_paused(gate)
end

function adjust.refund(gate)
  gate.form.refund(gate, gate.cost)
  save(gate)
end

function adjust.undo(gate, call)
  gate.form.undo(gate, gate.cost, call.take)
  save(gate)
end

-- Gives back what is left of a lease, unless the bucket has been paused since.
function adjust.release(gate)
  if not is_paused(gate) then
    adjust.refund(gate)
  end
end

function adjust.penalize(gate)
  if gate.form.penalize(gate, gate.cost) then
    save(gate)
  else
    gate.status = NEVER
  end
end

-- Records what was admitted during an outage. Unlike a penalty, it never carries into the next fixed window.
function adjust.charge(gate)
  gate.form.take(gate, gate.cost)
  save(gate)
end

function adjust.block(gate, call)
  holds.block(gate.record, call.span)
end

-- On a quota, a pause is only a block.
function adjust.pause(gate, call)
  holds.block(gate.record, call.span)
  if gate.form.pause then
    gate.form.pause(gate, call.span)
    save(gate)
  end
end

-- A paused bucket loses its debt, and stays empty.
function adjust.refill(gate)
  if is_paused(gate) then
    gate.form.refund(gate, -gate.steps)
  else
    gate.form.fill(gate)
  end
  save(gate)
end

-- A pause belongs to the key, so a reset through any of its limits fills the buckets that were paused.
function adjust.reset(gate)
  if holds.blocked_for(gate.record) > 0 then
    holds.lift_block(gate.record)
    require('table-bucket').end_pause(gate.record)
    require('own-bucket').end_pauses(gate.record)
  end
  gate.form.fill(gate)
  save(gate)
end

function adjust.turn(gate, call)
  if call.span > 0 then
    holds.take_turn(gate, call.claim, call.span)
  else
    holds.give_up_turn(gate, call.claim)
  end
end

return adjust
