-- Says whether any term changed.
local function adopt(terms)
  local changed = terms[KIND] ~= kind or terms[CAPACITY] ~= capacity or kind >= EXACT and terms[SHARE] ~= share
  if changed or terms[LIMIT] ~= limit or terms[ROLLOVER] ~= rollover then
    local new_kind, new_limit, new_capacity = terms[KIND], terms[LIMIT], terms[CAPACITY]
    renewed, extended, head = true, true, false
    if new_kind < EXACT then
      drop_rights()
    else
      if kind >= EXACT and new_capacity < capacity then
        local committed = commitments_end()
        raise_deal(capacity, share, committed)
      end
      share = terms[SHARE]
    end
    if share or meter ~= BUCKET or new_limit >= limit or current <= new_capacity then
      if new_limit < limit then
        debt, excess = floor(debt * (new_limit / limit)), floor(excess * (new_limit / limit))
      end
      limit, rollover, saved, changed = new_limit, terms[ROLLOVER], min(saved, terms[ROLLOVER]), true
    end
    kind, capacity = new_kind, new_capacity
  end
  return changed
end

-- Long multiplication, ten bits at a time, when the product would not be exact.
local function overlap()
  local left, whole, rest = window - time % window, 0, 0
  if previous * left < 2 ^ 52 then
    rest = previous * left % window
    whole = (previous * left - rest) / window
  else
    for shift = 50, 0, -10 do
      local part = rest * 1024 + floor(previous / 2 ^ shift) % 1024 * left
      rest = math.fmod(part, window)
      whole = whole * 1024 + (part - rest) / window
    end
  end
  return whole, rest
end

-- What the load leaves of an allowance.
local function left_of(allowance)
  local load = records and sum or current
  if previous > 0 and meter == COUNTER then
    local whole, rest = overlap()
    load = load + whole + (rest > 0 and rest / window >= allowance / limit and 1 or 0)
  end
  return allowance - (load + debt)
end

local function after_savings(amount)
  local unspent = left_of(capacity)
  local paid = min(max(amount - max(unspent, 0), 0), saved)
  saved = saved - paid
  return amount - paid
end

local function room_of()
  local room
  if not share then
    room = left_of(capacity)
    room = room + saved
  else
    local ends, horizon = period_ends()
    room = walk(time, ends)
    room = left_of(room)
    if horizon > ends then
      local later = walk(ends, horizon)
      room = later - current < room and later - current or room
    end
  end
  return room
end

