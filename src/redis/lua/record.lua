-- A key's record: one Redis value with an entry for each quota, own limit, block and turn that the key has.
-- Keeping them together lets a call read and write a whole plan with one command each.
local batch = require('batch')
local now, pack, read = batch.now, struct.pack, struct.unpack

local VERSION = '\2'
-- An entry is its id, the time at which it may be forgotten, and its body with the length in front.
local HEADER, HEADER_SIZE = '<ddH', 18

local records = {}

-- Returns nothing if the key holds some other kind of value. `bodies` and `ends` are indexed by entry id.
function records.load(key)
  local bodies, ends = {}, {}
  local value = batch.get(key)
  if value then
    if value:sub(1, 1) ~= VERSION then
      return nil
    end
    local at, last = 2, #value
    while at + HEADER_SIZE <= last do
      local id, entry_ends, size, body_at = read(HEADER, value, at)
      at = body_at + size
      if entry_ends > now then
        bodies[id], ends[id] = value:sub(body_at, at - 1), entry_ends
      end
    end
    if at ~= last + 1 then
      return nil
    end
  end
  return { key = key, bodies = bodies, ends = ends, is_changed = false }
end

function records.remove(record, id)
  if record.bodies[id] then
    record.bodies[id], record.ends[id], record.is_changed = nil, nil, true
  end
end

function records.put(record, id, body, ends)
  if ends > now then
    record.bodies[id], record.ends[id], record.is_changed = body, ends, true
  else
    records.remove(record, id)
  end
end

function records.save(record)
  if not record.is_changed then
    return
  end
  local value, last_end = VERSION, 0
  for id, body in next, record.bodies do
    local ends = record.ends[id]
    value = value .. pack(HEADER, id, ends, #body) .. body
    if ends > last_end then
      last_end = ends
    end
  end
  batch.set(record.key, value, last_end)
  record.is_changed = false
end

return records
