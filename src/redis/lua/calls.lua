-- Runs a group of like calls: loads each call's gates, applies its verb, saves, and writes its part of the reply.
--
-- A gate is one limit on one key. It arrives with the limit's amounts, and its form adds the state to it.
-- A form is a module with the functions load, save, available, take, penalize, refund, undo, fill and report.
local decide = require('decide')
local records = require('record')
local now = require('batch').now

local calls = {}

-- Returns false if a key holds a value that this release cannot read.
local function load_gates(call, first_key)
  local gates, late = call.gates, call.claim and call.claim.late or 0
  for index = 1, #gates do
    local gate = gates[index]
    gate.status, gate.taken, gate.turn = ALLOWED, 0, false
    if gate.key and not records.load(gate.record, first_key + gate.key) or not gate.form.load(gate, late) then
      return false
    end
  end
  return true
end

local function report(gate)
  local amount, detail, third, fourth = gate.form.report(gate, gate.taken > 0 and 0 or gate.cost)
  local blocked_for = (gate.record.ends[BLOCK_ID] or now) - now
  if gate.most then
    fourth = gate.taken
  end
  if third == 0 and fourth == 0 and blocked_for == 0 then
    if gate.status == ALLOWED then
      return amount, detail
    elseif gate.status == SHORT then
      return amount, -1 - detail
    end
  end
  return amount, { detail, third, fourth, gate.status, blocked_for < math.huge and blocked_for or -1, gate.turn or 0 }
end

local function run_one(call, first_key, reply, size)
  local gates = call.gates
  local is_readable = load_gates(call, first_key)
  if is_readable and call.verb == 'decide' then
    decide(call)
  elseif is_readable then
    require('adjust')[call.verb](gates[1], call)
  end
  for index = 1, #gates do
    local gate = gates[index]
    if is_readable then
      if gate.record.is_changed then
        records.save(gate.record)
      end
      reply[size + 1], reply[size + 2] = report(gate)
    else
      reply[size + 1], reply[size + 2] = 0, { 0, 0, 0, UNREADABLE, 0, 0 }
    end
    size = size + 2
  end
  return size
end

-- Returns the new size of the reply, or false if a calendar that the caller sent does not cover the present.
function calls.run(call, first_key, reply, size)
  for _, gate in ipairs(call.gates) do
    gate.form = require(gate.module)
    gate.record = gate.record or gate.key and records.new() or call.gates[gate.same_key_as].record
    if gate.form.prepare and not gate.form.prepare(gate) then
      return false
    end
  end
  for index = 0, call.count - 1 do
    size = run_one(call, first_key + index * call.width, reply, size)
  end
  return size
end

-- A plain take in its general form, for a key that the short cut in main.lua cannot serve.
function calls.plain_take(cost, exponent, capacity, slope, age, block)
  local gate = { module = 'table-bucket', id = TABLE_BUCKET_ID, key = 0, cost = cost }
  gate.exponent, gate.capacity, gate.slope, gate.age, gate.block = exponent, capacity, slope, age, block
  return { verb = 'decide', count = 1, width = 2, takes = true, blocks = true, gates = { gate } }
end

return calls
