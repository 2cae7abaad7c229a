-- The server's time, and the batch's keys as the calls so far have left them. A key is its index in KEYS.
local batch = {}
local values, changed, lives

function batch.open(now, ...)
  batch.now = now
  values, changed, lives = ...
end

-- Returns false for a key that does not exist.
function batch.get(key)
  return values[changed[KEYS[key]] or key]
end

-- Keeps a value until the time `ends`. If that has come, the key is deleted.
function batch.set(key, value, ends)
  local name = KEYS[key]
  local place = changed[name] or key
  local life = ends - batch.now
  if life > 0 or values[place] then
    changed[name], values[place], lives[place] = place, life > 0 and value, life
  end
end

return batch
