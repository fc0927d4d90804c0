-- The operations. KEYS are these six, then cells. ARGV is the operation, the server's id, four times
-- (see script.rs), and then the operation's own.
local URGENT, LAZY, DRAINING, KEPT, HEADER, REACHABLE = unpack(KEYS, 1, 6)
local operation, server = ARGV[1], ARGV[2]

-- Changes that no replicator takes are forgotten. One that starts sends everything anyway.
local MARKS_LAST = '60000'

-- Lua's own conversion of a number to text keeps only 14 digits.
local DIGITS = '%d'
local format = string.format

local expected, step_from, step
now, expected, step_from, step = read('>I8I8I8I8', ARGV[3])
if now == 0 then
  local clock = call('TIME')
  now = clock[1] * 1000 + floor(clock[2] / 1000)
end
if now - expected >= MIN_STEP and now - expected <= MAX_STEP then
  step_from, step = expected, now - expected
end

-- The header, the reachable peers, then the cells.
local found = call('MGET', unpack(KEYS, 5))

do
  local header, holder, state = found[1], nil, 0
  incarnation = 0
  if header then
    holder, incarnation, state = read('>c16xI8B', header)
  end
  if holder ~= server then
    incarnation, state = max(now, incarnation + 1), 0
    found[1] = write('>c16BI8B', server, 1, incarnation, state)
    call('SET', HEADER, found[1])
  end
  recovered = state == 1
end

-- A table that a constructor fills is allocated once; others grow and rehash.
cells, changes, expiries = { unpack(found, 3) }, { unpack(found, 3) }, {}
for place = 1, #cells do
  changes[place] = UNCHANGED
  if not cells[place] then
    cells[place] = ABSENT
  end
end
if step > 0 and now >= step_from + step then
  carry_all(step_from, step)
end

local function mark(set, keys)
  if keys[1] and call('SADD', set, unpack(keys)) > 0 then
    call('PEXPIRE', set, MARKS_LAST, 'NX')
  end
end

local function store_cells()
  local lazy, urgent, kept, texts, last_kept = {}, {}, {}, {}, 0
  for place = 1, #changes do
    local change = changes[place]
    if change ~= UNCHANGED then
      local key, ends = KEYS[place + 6], expiries[place]
      if not ends and #cells[place] == #found[place + 2] then
        call('SETRANGE', key, '0', cells[place])
      elseif not ends then
        call('SET', key, cells[place], 'KEEPTTL')
      else
        if ends < 0 then
          texts[-ends] = texts[-ends] or format(DIGITS, -ends)
          kept[#kept + 1], kept[#kept + 2] = texts[-ends], key
          ends = MAX_STEP - ends
          last_kept = ends > last_kept and ends or last_kept
        end
        texts[ends] = texts[ends] or format(DIGITS, ends)
        call('SET', key, cells[place], 'PXAT', texts[ends])
      end
      if change ~= STORE then
        local keys = change == PUBLISH and lazy or urgent
        keys[#keys + 1] = key
      end
    end
  end
  mark(LAZY, lazy)
  mark(URGENT, urgent)
  if kept[1] then
    call('ZADD', KEPT, unpack(kept))
    if call('PEXPIRETIME', KEPT) < last_kept then
      call('PEXPIREAT', KEPT, texts[last_kept])
    end
  end
end

if operation == 'check' or operation == 'read' then
  -- One string costs both sides less than a list of them.
  local reply = { now, found[1], found[2], table.concat(cells) }
  if operation == 'check' then
    check_all({ cmsgpack.unpack(ARGV[4]) })
    store_cells()
  end
  return reply
elseif operation == 'amend' then
  local applied, has_header = {}, found[1] == server .. ARGV[4]
  for place = 1, #cells do
    applied[place] = 0
    if has_header then
      applied[place] = amend(place, { cmsgpack.unpack(ARGV[4 + place]) })
    end
  end
  store_cells()
  return applied
elseif operation == 'release' then
  -- Deletes those of the cells that have expired, lists the rest anew, and hands out more that are due.
  for place = 1, #cells do
    if cells[place] ~= ABSENT then
      open(cells[place], nil)
      local ends = expires_at()
      if ends < now then
        changes[place] = UNCHANGED
        call('DEL', KEYS[place + 6])
      else
        renewed = true
        close(place, STORE, 0)
      end
    end
  end
  store_cells()
  local due = call('ZRANGE', KEPT, '-inf', format(DIGITS, now - 1), 'BYSCORE', 'LIMIT', '0', ARGV[4])
  if due[1] then
    call('ZREMRANGEBYRANK', KEPT, '0', format(DIGITS, #due - 1))
  end
  return due
elseif operation == 'swap_header' then
  return found[1] == server .. ARGV[4] and call('SET', HEADER, server .. ARGV[5]) and 1 or 0
elseif operation == 'set_reachable' then
  return call('SET', REACHABLE, ARGV[4], 'PXAT', format(DIGITS, now + ARGV[5]))
elseif operation == 'take_changed' then
  local most, least, rounds, at_once = unpack(cmsgpack.unpack(ARGV[4]))
  local marked, draining = call('SCARD', LAZY), call('SCARD', DRAINING)
  local due = max(least, floor((marked + draining) / rounds))
  if draining == 0 and marked > 0 then
    call('RENAME', LAZY, DRAINING)
  end
  local urgent = call('SPOP', URGENT, format(DIGITS, most))
  local lazy = call('SPOP', DRAINING, format(DIGITS, min(at_once * due, most)))
  if urgent[1] or lazy[1] then
    for index = 1, 3 do
      call('PEXPIRE', KEYS[index], MARKS_LAST)
    end
  end
  return { urgent, lazy, due }
end
