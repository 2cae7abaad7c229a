-- Runs a batch of calls, in order, on the server's clock. protocol.ts describes the arguments and the reply.
--
-- Redis builds every function of a script anew on each run. So this file answers the commonest call by itself,
-- a take from the table's token bucket, and loads the other modules only when a call needs them.
local keys, call, pack, read = KEYS, redis.call, struct.pack, struct.unpack

local has_time, time = pcall(call, 'TIME')
if not has_time then
  return { err = 'NOTIME ' .. tostring(type(time) == 'table' and time.err or time) }
end
local now = time[1] * 1e6 + time[2]

local plan = cjson.decode(ARGV[1])
local deadline, first_key, has_receipt = plan[1], plan[2], plan[3]
local values = call('MGET', unpack(keys))
if has_receipt and values[first_key - 1] == ARGV[2] then
  return { now, REPEATED }
end
if now > deadline then
  return { now, LATE }
end

-- A key may be named many times in a batch, and is written once at the end. For each key that has changed,
-- `changed` says where in `values` its new value is. Its life in microseconds has that place in `lives`.
local changed, lives = {}, { unpack(values) }
local reply, reply_size = { now, RAN, 0, 0 }, 2

-- The module that can run any call. Until it is open, no record has changed.
local is_open = false
local function general_calls()
  if not is_open then
    is_open = true
    require('batch').open(now, values, changed, lives)
  end
  return require('calls')
end

-- Takes from one bucket for each pair of keys. It is a short cut for what table-bucket.lua does, and serves
-- a key that has no record and was last written under the same limit.
local function run_plain_takes(key, count, cost, exponent, capacity, slope, age, block)
  local take
  for record_key = key, key + 2 * count - 1, 2 do
    local name = keys[record_key + 1]
    local place = changed[name] or record_key + 1
    local value = values[place]
    local steps, fraction = capacity, TIE
    local has_record = values[record_key] or is_open and changed[keys[record_key]]
    local is_plain = not (has_record or value and #value ~= BUCKET_SIZE)
    if is_plain and value then
      local version, old_exponent, stamp, old_slope, largest
      version, old_exponent, steps, fraction, stamp, old_slope, largest = read(BUCKET_LAYOUT, value)
      is_plain = version == 1 and old_exponent == exponent and old_slope == slope and largest == capacity
        and stamp <= now
      local made = fraction + (now - stamp) * slope
      fraction = made % 1
      steps = steps + (made - fraction)
      if steps >= capacity then
        steps, fraction = capacity, TIE
      end
    end

    if is_plain and steps >= cost then
      steps = steps - cost
      values[place] = pack(BUCKET_LAYOUT, 1, exponent, steps - 1, fraction + 1, now, slope, capacity)
      changed[name], lives[place] = place, (capacity - steps) / slope
      reply[reply_size + 1], reply[reply_size + 2] = steps, fraction * FRACTION_UNITS
      reply_size = reply_size + 2
    elseif is_plain and block == 0 then
      reply[reply_size + 1], reply[reply_size + 2] = steps, -1 - fraction * FRACTION_UNITS
      reply_size = reply_size + 2
    else
      local calls = general_calls()
      take = take or calls.plain_take(cost, exponent, capacity, slope, age, block)
      reply_size = calls.run(take, record_key, reply, reply_size)
    end
  end
end

local at, key = 4, first_key
while plan[at] do
  local group = plan[at]
  if type(group) == 'number' then
    run_plain_takes(key, unpack(plan, at, at + 6))
    at, key = at + 7, key + 2 * group
  else
    reply_size = general_calls().run(group, key, reply, reply_size)
    if not reply_size then
      return { now, LATE }
    end
    at, key = at + 1, key + group.width * group.count
  end
end

if next(changed) then
  reply[2] = WROTE
  if has_receipt then
    call('SET', keys[first_key - 1], ARGV[2], 'PX', ARGV[3])
  end
  local last_life, life_text
  for name, place in next, changed do
    local life = lives[place]
    if life > 0 then
      -- Turning a number into text is slow. Lives are rounded up, so that most keys of a batch have the same.
      life = life < LONGEST_LIFE and life + -life % LIFE_GRAIN or LONGEST_LIFE
      if life ~= last_life then
        last_life, life_text = life, string.format('%d', life / 1000 + 0.5)
      end
      call('SET', name, values[place], 'PX', life_text)
    else
      call('DEL', name)
    end
  end
end
return reply
