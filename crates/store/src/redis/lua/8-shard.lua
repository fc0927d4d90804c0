-- The operations. KEYS are these five, then cells. ARGV is the operation, the server's id, a time
-- to use in place of Redis's or '', and then the operation's own.
local URGENT, LAZY, DRAINING, HEADER, REACHABLE = unpack(KEYS, 1, 5)
local operation, server = ARGV[1], ARGV[2]
local call = redis.call

-- Changes that no replicator takes are forgotten. One that starts sends everything anyway.
local MARKS_LAST = '60000'

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%d', number)
end

now = tonumber(ARGV[3])
if not now then
  local time = call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end

-- The header, the reachable peers, then the cells.
local found = call('MGET', unpack(KEYS, 4))

local HEADER_FORMAT = '>BI8B'
do
  local header, state = found[1], 0
  incarnation = 0
  if header then
    incarnation, state = select(2, struct.unpack(HEADER_FORMAT, header, #server + 1))
  end
  if not header or header:sub(1, #server) ~= server then
    incarnation, state = max(now, incarnation + 1), 0
    found[1] = server .. struct.pack(HEADER_FORMAT, 1, incarnation, state)
    call('SET', HEADER, found[1])
  end
  recovered = state == 1
end

-- Tables that are filled by a constructor are allocated once; others grow and rehash. So a cell's
-- fields are read one after the other, from behind the array's length and the version.
local function load_cells()
  local cells, changes, decode = { unpack(found, 3) }, { unpack(found, 3) }, cmsgpack.unpack_limit
  for place = 1, #cells do
    local stored = cells[place]
    if stored then
      local length, version, _, version_after_long = stored:byte(1, 4)
      local is_long = length == 0xdc
      if (is_long and version_after_long or version) ~= 1 then
        error('a counter was written by a later release of Weir')
      end
      local cell = { decode(stored, SAVINGS, is_long and 4 or 2) }
      cell[VERSION] = 1
      if cell[CAPACITY] == 0 then
        cell[CAPACITY] = cell[LIMIT]
      end
      cells[place] = cell
    end
    changes[place] = UNCHANGED
  end
  return cells, changes
end

local function store_cells(cells, changes)
  local marked, times, encode = { [PUBLISH] = {}, [PUBLISH_NOW] = {} }, {}, cmsgpack.pack
  for place = 1, #changes do
    local change = changes[place]
    if change ~= UNCHANGED then
      local cell, key = cells[place], KEYS[place + 5]
      local ends = (cell[KIND] % 8 > COUNTER or renewed[cell]) and expires_at(cell)
      if cell[CAPACITY] == cell[LIMIT] then
        cell[CAPACITY] = 0
      end
      if ends then
        times[ends] = times[ends] or digits(ends)
        call('SET', key, encode(cell), 'PXAT', times[ends])
      else
        call('SET', key, encode(cell), 'KEEPTTL')
      end
      local keys = marked[change]
      if keys then
        keys[#keys + 1] = key
      end
    end
  end
  for change, keys in pairs(marked) do
    local set = change == PUBLISH and LAZY or URGENT
    if keys[1] and call('SADD', set, unpack(keys)) > 0 then
      call('PEXPIRE', set, MARKS_LAST, 'NX')
    end
  end
end

if operation == 'check' or operation == 'read' then
  if operation == 'check' then
    local cells, changes = load_cells()
    check_all(cells, changes, { cmsgpack.unpack(ARGV[4]) })
    store_cells(cells, changes)
  end
  found[#found + 1] = now
  return found
elseif operation == 'amend' then
  local cells, changes = load_cells()
  if found[1] == server .. ARGV[4] then
    for place = 1, #cells do
      local amendment = { cmsgpack.unpack(ARGV[3 + 2 * place]) }
      cells[place] = cells[place] or new_cell(amendment)
      changes[place] = amend(cells[place], amendment, ARGV[4 + 2 * place])
    end
    store_cells(cells, changes)
  end
  return changes
elseif operation == 'swap_header' then
  return found[1] == server .. ARGV[4] and call('SET', HEADER, server .. ARGV[5]) and 1 or 0
elseif operation == 'set_reachable' then
  return call('SET', REACHABLE, ARGV[4], 'PXAT', digits(now + ARGV[5]))
elseif operation == 'take_changed' then
  local most, least, rounds = unpack(cmsgpack.unpack(ARGV[4]))
  local waiting, draining = call('SCARD', LAZY), call('SCARD', DRAINING)
  local due = max(least, floor((waiting + draining) / rounds))
  if draining == 0 and waiting > 0 then
    call('RENAME', LAZY, DRAINING)
  end
  local urgent, lazy = call('SPOP', URGENT, digits(most)), call('SPOP', DRAINING, digits(min(due, most)))
  if urgent[1] or lazy[1] then
    for index = 1, 3 do
      call('PEXPIRE', KEYS[index], MARKS_LAST)
    end
  end
  return { urgent, lazy, (#urgent == most or due > most) and 1 or 0 }
end
