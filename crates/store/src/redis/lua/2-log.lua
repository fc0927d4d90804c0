local RECORD_FORMAT = '>I6I7'
local RECORD = 13

-- Where the records that are no later than `at` end, and the last of them.
local function log_end_of(records, at)
  for stop = #records, RECORD, -RECORD do
    local used_at, held = read(RECORD_FORMAT, records, stop - RECORD + 1)
    if used_at <= at then
      return stop, used_at, held
    end
  end
  return 0
end

local function log_add(at, amount)
  local records, grain = log[RECORDS], ceil(window / 64)
  amount = min(amount, MAX_TOTAL - log[SUM])
  log[SUM] = log[SUM] + amount
  local stop, used_at, held = log_end_of(records, at)
  local before = stop
  local shares = used_at and floor(used_at / grain) == floor(at / grain) and held + amount <= floor(limit / 64)
  if shares or used_at == at then
    before, amount = stop - RECORD, held + amount
  end
  local head = before == #records and records or records:sub(1, before)
  log[RECORDS] = head .. write(RECORD_FORMAT, at, amount) .. records:sub(stop + 1)
end

local function log_remove(at, amount)
  local records, kept = log[RECORDS], ''
  local stop = log_end_of(records, at)
  local start = stop
  while amount > 0 and start > 0 do
    start = start - RECORD
    local used_at, held = read(RECORD_FORMAT, records, start + 1)
    local taken = min(held, amount)
    log[SUM], amount = log[SUM] - taken, amount - taken
    if taken < held then
      kept = write(RECORD_FORMAT, used_at, held - taken)
    end
  end
  log[RECORDS] = records:sub(1, start) .. kept .. records:sub(stop + 1)
end

local function log_expire(before)
  local records, start = log[RECORDS], 1
  while start <= #records do
    local used_at, held = read(RECORD_FORMAT, records, start)
    if used_at > before then
      break
    end
    log[SUM], start = log[SUM] - held, start + RECORD
  end
  if start > 1 then
    log[RECORDS] = records:sub(start)
  end
end

local function log_rewind(by)
  local moved = {}
  for start = 1, #log[RECORDS], RECORD do
    local used_at, held = read(RECORD_FORMAT, log[RECORDS], start)
    moved[#moved + 1] = write(RECORD_FORMAT, max(used_at - by, 0), held)
  end
  log[RECORDS] = table.concat(moved)
end

