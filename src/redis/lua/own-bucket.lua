-- A token bucket under a limit of the key's own. New amounts keep what was spent.
local batch = require('batch')
local bucket = require('bucket')
local records = require('record')
local version_1 = require('version-1')
local now = batch.now

-- The letter b, which starts no other entry, then the exponent, steps, fraction, stamp, slope, capacity and excess.
-- The excess is what was spent beyond a capacity that has since been lowered.
local LAYOUT = '<c1Bdddddd'

-- What 0.1 stored for the key, unless that was under the table's limit and this one is another.
local function inheritance(gate)
  local value = gate.record.bodies[INHERITED_ID] or batch.get(gate.record.key + 1)
  local stored = value and version_1.read(value)
  if stored and stored.is_from_0_1 then
    local is_the_tables = gate.table and version_1.has_limit(stored, gate.table)
    return (not is_the_tables or version_1.has_limit(stored, gate)) and stored
  end
end

-- Sets the level as it was stored, and returns the exponent, slope and capacity that it was stored under.
local function read_level(gate, inherited)
  local body = gate.record.bodies[gate.id]
  if body then
    local _, exponent, slope, capacity
    _, exponent, gate.steps, gate.fraction, gate.stamp, slope, capacity, gate.excess = struct.unpack(LAYOUT, body)
    return exponent, slope, capacity
  end
  gate.excess = 0
  if not inherited then
    bucket.fill(gate)
    return gate.exponent, gate.slope, gate.capacity
  end
  gate.steps, gate.fraction, gate.stamp = inherited.steps, inherited.fraction, inherited.stamp
  -- Version 1 has only the largest capacity that the key has had. If the rate is this one, so was the capacity.
  local capacity = inherited.largest
  if version_1.has_rate_of(inherited, gate) then
    capacity = math.min(capacity, gate.capacity * 10 ^ (inherited.exponent - gate.exponent))
  end
  return inherited.exponent, inherited.slope, capacity
end

-- Keeps what was spent, but adds no debt: what the new capacity cannot hold is set aside as the excess.
-- That counts again if the capacity goes back up, so that moving down and up makes no tokens.
local function change_capacity(gate, old_capacity)
  local is_paused = bucket.is_paused(gate)
  local least_steps, least_fraction = gate.steps, gate.fraction
  if least_steps >= 0 then
    least_steps, least_fraction = 0, TIE
  end
  if gate.capacity > old_capacity then
    local part = gate.excess % 1
    gate.steps = gate.steps - (gate.excess - part)
    bucket.add(gate, -part)
    gate.excess = 0
  end
  bucket.add(gate, -old_capacity % 1)
  gate.steps = gate.steps + (gate.capacity - math.ceil(old_capacity))
  local cut_off = least_steps - gate.steps + (least_fraction - gate.fraction)
  -- A paused bucket stays empty, however much room the new capacity has.
  if cut_off > 0 or is_paused then
    gate.steps, gate.fraction = least_steps, least_fraction
    gate.excess = math.max(gate.excess + cut_off, 0)
  end
end

local function load(gate, late)
  local inherited = inheritance(gate)
  gate.inheritance_ends = inherited and inherited.full_at
  local exponent, slope, capacity = read_level(gate, inherited)
  if now > gate.stamp then
    bucket.add(gate, (now - gate.stamp) * slope)
    gate.stamp = now
  end
  if gate.steps >= capacity then
    gate.excess = 0
  end
  local is_same_size = exponent == gate.exponent and capacity == gate.capacity
  gate.is_stale = not is_same_size or slope ~= gate.slope
  if not is_same_size then
    bucket.cut_to(gate, capacity)
    local factor = bucket.convert(gate, exponent)
    gate.excess = gate.excess * factor
    change_capacity(gate, capacity * factor)
  end
  bucket.cut_to(gate, bucket.ceiling(gate, late))
  return true
end

local function save(gate, linger)
  local lacking = gate.capacity - gate.steps
  local excess = lacking > 0 and gate.excess or 0
  local ends = gate.stamp + (lacking > 0 and math.ceil(lacking / gate.slope) or 0) + linger
  -- The entry outlasts what it inherited, which would otherwise count a second time.
  if gate.inheritance_ends then
    ends = math.max(ends, gate.inheritance_ends)
  end
  local body =
    struct.pack(LAYOUT, 'b', gate.exponent, gate.steps, gate.fraction, gate.stamp, gate.slope, gate.capacity, excess)
  records.put(gate.record, gate.id, body, ends)
end

local own_bucket = bucket.form(load, save)

-- Fills each of the key's own buckets that is paused.
function own_bucket.end_pauses(record)
  for id, body in next, record.bodies do
    if body:sub(1, 1) == 'b' then
      local _, exponent, steps, _, stamp, slope, capacity = struct.unpack(LAYOUT, body)
      if bucket.is_paused({ steps = steps, stamp = stamp }) then
        local full = struct.pack(LAYOUT, 'b', exponent, capacity, TIE, now, slope, capacity, 0)
        records.put(record, id, full, record.ends[id])
      end
    end
  end
end

return own_bucket
