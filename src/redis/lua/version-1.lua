-- Reads version 1 of the stored format, in which the table's token bucket is kept so that 0.1 can share it.
--
-- Release 0.1 kept a key's own limit in the same place, and what was spent there must still count. To tell who
-- wrote a value, later releases store one step less and a fraction of one more. That is the same level to 0.1,
-- which itself never stores a fraction of 1 or more.
local version_1 = {}

-- Making tables is slow, so there is only this one. What `read` returns is good until it is called again.
local last_read = {}

-- Returns false for any other kind of value.
function version_1.read(value)
  if #value ~= BUCKET_SIZE then
    return false
  end
  local stored = last_read
  local version
  version, stored.exponent, stored.steps, stored.fraction, stored.stamp, stored.slope, stored.largest =
    struct.unpack(BUCKET_LAYOUT, value)
  stored.is_from_0_1 = stored.fraction < 1
  stored.full_at = stored.stamp + (stored.largest - stored.steps) / stored.slope
  return version == 1 and stored
end

function version_1.write(gate)
  local steps, fraction = gate.steps - 1, gate.fraction + 1
  return struct.pack(BUCKET_LAYOUT, 1, gate.exponent, steps, fraction, gate.stamp, gate.slope, gate.largest)
end

local function is_same(stored, stored_exponent, amount, exponent)
  return math.abs(stored * 10 ^ (exponent - stored_exponent) - amount) <= amount * 1e-6
end

-- `limit` has an exponent, a capacity and a slope.
function version_1.has_rate_of(stored, limit)
  return is_same(stored.slope, stored.exponent, limit.slope, limit.exponent)
end

function version_1.has_limit(stored, limit)
  return version_1.has_rate_of(stored, limit)
    and is_same(stored.largest, stored.exponent, limit.capacity, limit.exponent)
end

return version_1
