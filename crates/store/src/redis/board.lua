#!lua
-- A region's notes and events. NOTES holds each note behind its stamp, ORDER gives it a place in
-- the order of posting, and ENDS has the time when it expires.
local NOTES, ORDER, ENDS, LAST_PLACE, EVENTS = unpack(KEYS)
local operation, call = ARGV[1], redis.call

local function digits(number)
  return string.format('%d', number)
end

if operation == 'post' then
  local time = call('TIME')
  local now, room, all_fit = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[2]), 1
  local expired = call('ZRANGE', ENDS, '-inf', digits(now), 'BYSCORE', 'LIMIT', '0', '1000')
  if expired[1] then
    call('HDEL', NOTES, unpack(expired))
    call('ZREM', ORDER, unpack(expired))
    call('ZREM', ENDS, unpack(expired))
  end
  -- Places follow the clock, so that a reader's cursor still holds after Redis has lost its data.
  local place = math.max(tonumber(call('GET', LAST_PLACE) or 0), now * 1000 - 1)
  for index = 3, #ARGV, 4 do
    local id, stamp, ends, note = unpack(ARGV, index, index + 3)
    local old = call('HGET', NOTES, id)
    if not old and call('HLEN', NOTES) >= room then
      all_fit = 0
    elseif tonumber(ends) > now and not (old and struct.unpack('>I8', old) >= tonumber(stamp)) then
      place = place + 1
      call('HSET', NOTES, id, struct.pack('>I8', tonumber(stamp)) .. note)
      call('ZADD', ORDER, digits(place), id)
      call('ZADD', ENDS, ends, id)
    end
  end
  call('SET', LAST_PLACE, digits(place))
  return all_fit
elseif operation == 'notes_after' then
  local cursor, notes = tonumber(ARGV[2]), {}
  if cursor > tonumber(call('GET', LAST_PLACE) or 0) then
    cursor = 0
  end
  local page = call('ZRANGE', ORDER, digits(cursor + 1), '+inf', 'BYSCORE', 'LIMIT', '0', ARGV[3], 'WITHSCORES')
  for index = 1, #page, 2 do
    notes[#notes + 1], cursor = (call('HGET', NOTES, page[index]) or ''):sub(9), tonumber(page[index + 1])
  end
  return { notes, cursor }
elseif operation == 'add_events' then
  call('LPUSH', EVENTS, unpack(ARGV, 3))
  call('LTRIM', EVENTS, '0', digits(ARGV[2] - 1))
  return call('EXPIRE', EVENTS, digits(7 * 86400))
end
