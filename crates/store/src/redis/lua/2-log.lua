local RECORD_FORMAT = '>I6I7'
local RECORD = 13

-- Where the records that are no later than `at` end, and the last of them.
local function log_end_of(records, at)
  for stop = #records, RECORD, -RECORD do
    local time, held = struct.unpack(RECORD_FORMAT, records, stop - RECORD + 1)
    if time <= at then
      return stop, time, held
    end
  end
  return 0
end

local function log_add(cell, at, amount)
  local log = cell[LOG] or set_group(cell, LOG, { 0, '' })
  local records, grain = log[RECORDS], ceil(cell[WINDOW] / 64)
  amount = min(amount, MAX_TOTAL - log[SUM])
  log[SUM] = log[SUM] + amount
  local stop, time, held = log_end_of(records, at)
  local before = stop
  if time and (time == at or floor(time / grain) == floor(at / grain) and held + amount <= floor(cell[LIMIT] / 64)) then
    before, amount = stop - RECORD, held + amount
  end
  local head = before == #records and records or records:sub(1, before)
  log[RECORDS] = head .. struct.pack(RECORD_FORMAT, at, amount) .. records:sub(stop + 1)
end

local function log_remove(log, at, amount)
  local records, kept = log[RECORDS], ''
  local stop = log_end_of(records, at)
  local start = stop
  while amount > 0 and start > 0 do
    start = start - RECORD
    local time, held = struct.unpack(RECORD_FORMAT, records, start + 1)
    local taken = min(held, amount)
    log[SUM], amount = log[SUM] - taken, amount - taken
    if taken < held then
      kept = struct.pack(RECORD_FORMAT, time, held - taken)
    end
  end
  log[RECORDS] = records:sub(1, start) .. kept .. records:sub(stop + 1)
end

local function log_expire(log, before)
  local records, start = log[RECORDS], 1
  while start <= #records do
    local time, held = struct.unpack(RECORD_FORMAT, records, start)
    if time > before then
      break
    end
    log[SUM], start = log[SUM] - held, start + RECORD
  end
  if start > 1 then
    log[RECORDS] = records:sub(start)
  end
end

local function log_rewind(log, by)
  local moved = {}
  for start = 1, #log[RECORDS], RECORD do
    local time, held = struct.unpack(RECORD_FORMAT, log[RECORDS], start)
    moved[#moved + 1] = struct.pack(RECORD_FORMAT, max(time - by, 0), held)
  end
  log[RECORDS] = table.concat(moved)
end

