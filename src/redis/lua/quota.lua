-- What fixed and rolling windows share. Each has `spent` steps of its `capacity`, the quota.
local quota = {}

-- Turns steps of 10^-exponent of a token into the gate's steps, rounding up.
function quota.convert(gate, steps, exponent)
  if exponent > gate.exponent then
    return math.ceil(steps / 10 ^ (exponent - gate.exponent))
  end
  return steps * 10 ^ (gate.exponent - exponent)
end

function quota.available(gate)
  return gate.capacity - gate.spent
end

return quota
