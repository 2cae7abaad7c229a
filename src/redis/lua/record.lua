-- A key's record: one Redis value with an entry for each quota, own limit, block and turn that the key has.
-- Keeping them together lets a call read and write a whole plan with one command each.
local batch = require('batch')
local now, pack, read, next = batch.now, struct.pack, struct.unpack, next

local VERSION = 2
local FIRST_BYTE = string.char(VERSION)
-- An entry is its id, the time at which it may be forgotten, and its body with the length in front.
local HEADER, HEADER_SIZE = '<ddH', 18
local ENTRIES_AND_ONE_MORE = '<c0ddHc0'

local records = {}

-- `bodies` and `ends` are indexed by entry id. Making tables is slow, so a group of calls reuses one record.
function records.new()
  return { key = 0, bodies = {}, ends = {}, is_changed = false }
end

-- Returns false if the key holds some other kind of value.
function records.load(record, key)
  local bodies, ends = record.bodies, record.ends
  for id in next, bodies do
    bodies[id], ends[id] = nil, nil
  end
  record.key = key
  local value = batch.get(key)
  if not value then
    return true
  end
  local at, last = 2, #value
  while at + HEADER_SIZE <= last do
    local id, entry_ends, size, body_at = read(HEADER, value, at)
    at = body_at + size
    if entry_ends > now then
      bodies[id], ends[id] = value:sub(body_at, at - 1), entry_ends
    end
  end
  return at == last + 1 and value:byte(1) == VERSION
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
  local value, last_end = FIRST_BYTE, 0
  for id, body in next, record.bodies do
    local ends = record.ends[id]
    value = pack(ENTRIES_AND_ONE_MORE, value, id, ends, #body, body)
    if ends > last_end then
      last_end = ends
    end
  end
  batch.set(record.key, value, last_end)
  record.is_changed = false
end

return records
