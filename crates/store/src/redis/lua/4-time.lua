local function save(cell, unused)
  local savings = cell[SAVINGS]
  savings[SAVED] = floor(min(savings[SAVED] + max(unused, 0), savings[ROLLOVER]))
end

local function turn_windows(cell, windows)
  local limit, merged = cell[LIMIT], cell[MERGED]
  if cell[SAVINGS] then
    save(cell, windows * cell[CAPACITY] - (cell[CURRENT] + (merged and merged[DEBT] + merged[EXCESS] or 0)))
  end
  cell[PREVIOUS], cell[CURRENT] = windows == 1 and cell[CURRENT] or 0, 0
  if merged then
    if windows > 1 then
      merged[EXCESS] = max(merged[EXCESS] - (windows - 2) * limit, 0)
    end
    for _ = 1, min(windows, 2) do
      merged[PREVIOUS_DEBT], merged[DEBT] = merged[DEBT], min(merged[EXCESS], limit)
      merged[EXCESS] = merged[EXCESS] - merged[DEBT]
    end
  end
end

local function drain(cell, time)
  local elapsed, window = time - cell[TIME], cell[WINDOW]
  if cell[RIGHTS] then
    elapsed = select(2, walk(cell[RIGHTS], cell[CAPACITY], cell[TIME], time))
  end
  local drained = cell[PREVIOUS] + elapsed * cell[LIMIT]
  local rest = math.fmod(drained, window)
  local units = floor((drained - rest) / window + 0.5)
  if units >= cell[CURRENT] then
    if cell[SAVINGS] then
      save(cell, units - cell[CURRENT])
    end
    cell[CURRENT], cell[PREVIOUS] = 0, 0
  else
    cell[CURRENT], cell[PREVIOUS] = cell[CURRENT] - units, rest
  end
end

local function forget_own(cell)
  cell[OWN], cell[OWN_OFFSET], cell[OWN_PREVIOUS], cell[OWN_PREVIOUS_OFFSET] = 0, 0, 0, 0
end

local function advance(cell)
  local time, before, meter = now, cell[TIME], cell[KIND] % 8
  if meter == CALENDAR then
    time = min(time, cell[WINDOW] - 1)
  end
  if time <= before and time + MAX_SKEW >= before then
    return
  end
  local slot = slot_length(cell)
  local slots = (time - time % slot - (before - before % slot)) / slot
  if slots ~= 0 then
    renewed[cell] = true
  end
  if time < before then
    if cell[LOG] then
      log_rewind(cell[LOG], before - time)
    end
  else
    if meter == BUCKET then
      drain(cell, time)
    elseif slots > 0 then
      turn_windows(cell, slots)
    end
    if cell[LOG] then
      log_expire(cell[LOG], time - cell[WINDOW])
    end
    if cell[RIGHTS] then
      rights_expire(cell[RIGHTS], time)
    end
  end
  if slots ~= 0 and cell[OWN] then
    local total, offset = cell[OWN], cell[OWN_OFFSET]
    forget_own(cell)
    if slots == 1 then
      cell[OWN_PREVIOUS], cell[OWN_PREVIOUS_OFFSET] = total, offset
    end
  end
  cell[TIME] = time
end

local function retire(cell)
  local retired, slot = merged_of(cell)[RETIRED], slot_length(cell)
  local start = cell[TIME] - cell[TIME] % slot
  for _, field in ipairs({ OWN_PREVIOUS, OWN }) do
    if cell[field] > 0 then
      retired[#retired + 1] = cell[INCARNATION]
      retired[#retired + 1] = (field == OWN and start or max(start - slot, 0)) + cell[field + 1]
      retired[#retired + 1] = cell[field]
    end
  end
  while #retired > 3 * 16 do
    table.remove(retired, 1)
  end
  cell[INCARNATION] = 0
  forget_own(cell)
end

local function touch(cell)
  advance(cell)
  local owner = cell[INCARNATION]
  if owner and owner ~= incarnation and owner ~= 0 then
    retire(cell)
  end
end

local function spans(cell, amount)
  return ceil(min(amount * cell[WINDOW] / cell[LIMIT], 36525 * 86400000))
end

local function expires_at(cell)
  local kind, time, window = cell[KIND], cell[TIME], cell[WINDOW]
  local meter, kept = kind % 8, cell[SAVINGS] and 35 * 86400000 or 0
  local ends
  if meter == CALENDAR then
    return window + MAX_SKEW + 3 * kept
  elseif meter == BUCKET then
    ends = time + spans(cell, cell[CURRENT]) + 1
  elseif meter == SLIDING_LOG then
    ends = time + window
  else
    ends = time - time % window + (meter == FIXED and window or 2 * window)
  end
  if kind >= GLOBAL then
    local slot, excess = slot_length(cell), cell[MERGED] and cell[MERGED][EXCESS] or 0
    local remembered = time - time % slot + 2 * slot + (excess > 0 and spans(cell, excess) or 0)
    if remembered > ends then
      ends = remembered
    end
    local rights = cell[RIGHTS]
    if rights then
      ends = max(ends, select(2, period_ends(cell)), last_loan_end(rights), rights[DEAL_UNTIL])
    end
  end
  return ends + kept
end

