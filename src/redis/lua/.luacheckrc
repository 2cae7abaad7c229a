std = 'lua51'
read_globals = { 'KEYS', 'ARGV', 'redis', 'cjson', 'struct' }
files['constants.lua'] = { allow_defined_top = true }
