local function save(unused)
  savings[SAVED] = floor(min(savings[SAVED] + max(unused, 0), savings[ROLLOVER]))
end

local function turn_windows(windows)
  if savings then
    save(windows * capacity - (current + (merged and merged[DEBT] + merged[EXCESS] or 0)))
  end
  previous, current = windows == 1 and current or 0, 0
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

local function drain(to)
  local drained = previous + (rights and select(2, walk(time, to)) or to - time) * limit
  local rest = math.fmod(drained, window)
  local units = floor((drained - rest) / window + 0.5)
  if units >= current then
    if savings then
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
  if log then
    log[OWN_OFFSET], log[OWN_PREVIOUS_OFFSET] = 0, slots == 1 and log[OWN_OFFSET] or 0
  end
end

local function retire()
  merged = merged or { 0, 0, 0, 0, '', {} }
  local retired, start = merged[RETIRED], time - time % slot
  local function file(total, from, offset)
    if total > 0 then
      local last = #retired
      retired[last + 1], retired[last + 2], retired[last + 3] = owner, from + (log and log[offset] or 0), total
    end
  end
  file(own_previous, max(start - slot, 0), OWN_PREVIOUS_OFFSET)
  file(own, start, OWN_OFFSET)
  while #retired > 3 * 16 do
    table.remove(retired, 1)
  end
  owner = 0
  turn_own(0)
end

local function touch()
  local to = meter == CALENDAR and min(now, window - 1) or now
  if to > time or to + MAX_SKEW < time then
    local slots = (to - to % slot - (time - time % slot)) / slot
    if to < time then
      if log then
        log_rewind(time - to)
      end
    else
      if meter == BUCKET then
        drain(to)
      elseif slots > 0 then
        turn_windows(slots)
      end
      if log then
        log_expire(to - window)
      end
      if rights then
        rights_expire(to)
      end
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

