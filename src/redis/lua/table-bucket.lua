-- The table's token bucket, which has a Redis key of its own. Instances with different limits may share it.
local batch = require('batch')
local bucket = require('bucket')
local records = require('record')
local version_1 = require('version-1')
local now = batch.now
local min, max, ceil = math.min, math.max, math.ceil

-- A rate counts only from when the caller took it up, `age` ago, so a new limit does not refill the past.
local function refill(gate, old_slope)
  local span = max(now - gate.stamp, 0)
  local recent = min(span, gate.age)
  bucket.add(gate, (span - recent) * old_slope + recent * gate.slope)
  gate.stamp = max(gate.stamp, now)
end

local function load(gate, late)
  local value = batch.get(gate.record.key + 1)
  local stored = value and version_1.read(value)
  -- Under another limit, it may be what 0.1 stored for an own limit, which own-bucket.lua will look for.
  gate.inheritance_ends = stored and stored.is_from_0_1 and not version_1.has_limit(stored, gate) and stored.full_at
  if not stored then
    bucket.fill(gate)
    gate.largest, gate.is_stale = gate.capacity, false
    return not value
  end
  gate.steps, gate.fraction, gate.stamp = stored.steps, stored.fraction, stored.stamp
  local factor = bucket.convert(gate, stored.exponent)
  local old_slope, largest = stored.slope * factor, stored.largest * factor
  -- The key's life was worked out for the old limit, so under a new one even a refusal writes.
  gate.is_stale = old_slope ~= gate.slope or largest < gate.capacity
  gate.largest = max(largest, gate.capacity)
  refill(gate, old_slope)
  bucket.cut_to(gate, bucket.ceiling(gate, late))
  return true
end

local function save(gate, linger)
  local record = gate.record
  if gate.inheritance_ends then
    records.put(record, INHERITED_ID, batch.get(record.key + 1), gate.inheritance_ends)
  end
  -- A missing key is full under every limit, so this one stays until the largest that has used it is full.
  local full_at = gate.stamp + ceil((gate.largest - gate.steps) / gate.slope)
  batch.set(record.key + 1, version_1.write(gate), max(full_at, now) + linger)
end

local table_bucket = bucket.form(load, save)

function table_bucket.fill(gate)
  bucket.fill(gate)
  gate.largest = gate.capacity
end

-- Fills the key's bucket if it is paused, whatever its limit.
function table_bucket.end_pause(record)
  local value = batch.get(record.key + 1)
  local stored = value and version_1.read(value)
  if stored and bucket.is_paused(stored) then
    batch.set(record.key + 1, false, now)
  end
end

return table_bucket
