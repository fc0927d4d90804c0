-- Where the records that are no later than `at` end, and the last of them.
local function log_end_of(at)
  local stop, used_at, held = #records
  while stop > 0 do
    used_at, held = read(RECORD, records, stop - RECORD_BYTES + 1)
    if used_at <= at then
      break
    end
    stop = stop - RECORD_BYTES
  end
  return stop, used_at, held
end

local function log_add(at, amount)
  if amount > MAX_TOTAL - sum then
    amount = MAX_TOTAL - sum
  end
  sum = sum + amount
  local stop, used_at, held = log_end_of(at)
  local before, grain = stop, (window + -window % 64) / 64
  if stop > 0 and (used_at == at or used_at >= at - at % grain and (held + amount) * 64 <= limit) then
    before, amount = stop - RECORD_BYTES, held + amount
  end
  records = (before == #records and records or before > 0 and slice(records, 1, before) or '')
    .. write(RECORD, at, amount)
    .. (stop < #records and slice(records, stop + 1) or '')
end

local function log_remove(at, amount)
  local stop = log_end_of(at)
  local start, kept = stop, ''
  while amount > 0 and start > 0 do
    start = start - RECORD_BYTES
    local used_at, held = read(RECORD, records, start + 1)
    local taken = min(held, amount)
    sum, amount = sum - taken, amount - taken
    if taken < held then
      kept = write(RECORD, used_at, held - taken)
    end
  end
  records = slice(records, 1, start) .. kept .. slice(records, stop + 1)
end

local function log_expire(before)
  local start = 1
  while start <= #records do
    local used_at, held = read(RECORD, records, start)
    if used_at > before then
      break
    end
    sum, start = sum - held, start + RECORD_BYTES
  end
  if start > 1 then
    records = slice(records, start)
  end
end

local function log_rewind(by)
  local moved = {}
  for start = 1, #records, RECORD_BYTES do
    local used_at, held = read(RECORD, records, start)
    moved[#moved + 1] = write(RECORD, max(used_at - by, 0), held)
  end
  records = table.concat(moved)
end

