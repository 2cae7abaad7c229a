-- For wrk: cycles through 10,000 clients behind a proxy. The argument is "ipv4" or "ipv6".
local requests = {}
local sent = 0

function init(args)
  for i = 1, 10000 do
    local address = args[1] == "ipv6"
      and string.format("2001:db8:%x:1a2b:%x:8d3e:fe21:%x", i, 4096 + i, 65535 - i)
      or string.format("10.%d.%d.200", math.floor(i / 256), i % 256)
    requests[i] = wrk.format(nil, nil, { ["X-Forwarded-For"] = address })
  end
end

function request()
  sent = sent + 1
  return requests[sent * 7919 % #requests + 1]
end
