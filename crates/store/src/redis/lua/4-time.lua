local function save(unused)
  saved = floor(min(saved + max(unused, 0), rollover))
end

local function turn_windows(windows)
  if rollover > 0 then
    save(windows * capacity - (current + (debt + excess)))
  end
  previous, current = windows == 1 and current or 0, 0
  if debt + previous_debt + excess > 0 then
    if windows > 1 then
      excess = max(excess - (windows - 2) * limit, 0)
    end
    for _ = 1, min(windows, 2) do
      previous_debt, debt = debt, min(excess, limit)
      excess = excess - debt
    end
  end
end

local function drain(to)
  local elapsed, _ = to - time
  if share then
    _, elapsed = walk(time, to)
  end
  local drained = previous + elapsed * limit
  local rest = math.fmod(drained, window)
  local units = floor((drained - rest) / window + 0.5)
  if units >= current then
    if rollover > 0 then
      save(units - current)
    end
    current, previous = 0, 0
  else
    current, previous = current - units, rest
  end
end

-- After one slot this region's total becomes the previous one. After any other move none is left.
local function turn_own(slots)
  own, own_previous, renewed = 0, slots == 1 and own or 0, true
  own_offset, own_previous_offset = 0, slots == 1 and own_offset or 0
end

local function retire()
  local start = time - time % slot
  if own_previous > 0 then
    retired = retired .. write(RETIRED, owner, max(start - slot, 0) + own_previous_offset, own_previous)
  end
  if own > 0 then
    retired = retired .. write(RETIRED, owner, start + own_offset, own)
  end
  retired = slice(retired, -16 * RETIRED_BYTES)
  revision, extended, owner, head = revision or 0, true, 0, false
  turn_own(0)
end

local function touch()
  local to = meter == CALENDAR and now >= window and window - 1 or now
  if to > time or to + MAX_SKEW < time then
    local slots = (to - to % slot - (time - time % slot)) / slot
    if to > time then
      if meter == BUCKET then
        drain(to)
      elseif slots > 0 then
        turn_windows(slots)
      end
      if records then
        log_expire(to - window)
      end
      if share then
        rights_expire(to)
      end
    elseif records then
      log_rewind(time - to)
    end
    if slots ~= 0 then
      turn_own(slots)
    end
    time = to
  end
  if owner ~= 0 and owner ~= incarnation then
    retire()
  end
end

local function spans(amount)
  return ceil(min(amount * window / limit, 36525 * 86400000))
end

local function expires_at()
  local kept = rollover > 0 and 35 * 86400000 or 0
  local ends
  if meter == BUCKET then
    ends = spans(current)
    ends = time + ends + 1
  elseif records then
    ends = time + window
  else
    ends = time - time % window + (meter == FIXED and window or 2 * window)
  end
  if kind >= GLOBAL then
    local remembered = 0
    if excess > 0 then
      remembered = spans(excess)
    end
    remembered = time - time % slot + 2 * slot + remembered
    if remembered > ends then
      ends = remembered
    end
    if share then
      local committed = commitments_end()
      ends = max(ends, committed, deal_until)
    end
  end
  return meter == CALENDAR and window + MAX_SKEW + 3 * kept or ends + kept
end

-- Notes the open cell as the new state of its place, to which at most this much was `added`. A
-- negative expiry says that it must outlast a step of the clock: see 8-step.lua.
local function close(place, change, added)
  cells[place] = to_bytes()
  if change > changes[place] then
    changes[place] = change
  end
  local past_half = (records and sum or meter == COUNTER and current + previous or current) - (share or capacity) / 2
  if renewed or meter > COUNTER or past_half >= 0 and past_half < added then
    local ends = expires_at()
    expiries[place] = past_half >= 0 and window <= MAX_STEP and -ends or ends
  end
end

