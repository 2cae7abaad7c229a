-- Reads version 1 of the stored format, in which the table's token bucket is kept so that 0.1 can share it.
--
-- Release 0.1 kept a key's own limit in the same place, and what was spent there must still count. To tell who
-- wrote a value, later releases store one step less and a fraction of one more. That is the same level to 0.1,
-- which itself never stores a fraction of 1 or more.
local version_1 = {}

-- Returns nothing for any other kind of value.
function version_1.read(value)
  if #value ~= BUCKET_SIZE or value:byte(1) ~= 1 then
    return nil
  end
  local _, exponent, steps, fraction, stamp, slope, largest = struct.unpack(BUCKET_LAYOUT, value)
  return {
    exponent = exponent,
    steps = steps,
    fraction = fraction,
    stamp = stamp,
    slope = slope,
    largest = largest,
    is_from_0_1 = fraction < 1,
    full_at = stamp + (largest - steps) / slope,
  }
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
