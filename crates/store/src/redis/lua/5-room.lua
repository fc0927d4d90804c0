local function adopt(terms)
  local new_kind, new_limit, new_capacity, rollover = terms[1], terms[3], terms[4], terms[5]
  local same = new_kind == kind and new_capacity == capacity and (kind < EXACT or rights and rights[SHARE] == terms[6])
  if same and new_limit == limit and rollover == (savings and savings[ROLLOVER] or 0) then
    return false
  end
  renewed = true
  if new_kind >= EXACT then
    rights = rights or { 0, 0, 0, 0, 0, 0, 0, 0, {} }
    if kind >= EXACT and new_capacity < capacity then
      raise_deal(capacity, rights[SHARE], max(select(2, period_ends()), last_loan_end()))
    end
    rights[SHARE] = terms[6]
  else
    rights = false
    if meter == BUCKET and new_limit < limit and current > new_capacity then
      kind, capacity = new_kind, new_capacity
      return not same
    end
  end
  if merged and new_limit < limit then
    local scale = new_limit / limit
    merged[DEBT], merged[EXCESS] = floor(merged[DEBT] * scale), floor(merged[EXCESS] * scale)
  end
  kind, limit, capacity = new_kind, new_limit, new_capacity
  savings = rollover > 0 and { rollover, min(savings and savings[SAVED] or 0, rollover) }
  return true
end

-- Long multiplication, ten bits at a time, when the product would not be exact.
local function overlap()
  local left = window - time % window
  if previous * left < 2 ^ 52 then
    local rest = previous * left % window
    return (previous * left - rest) / window, rest
  end
  local whole, rest = 0, 0
  for shift = 50, 0, -10 do
    local part = rest * 1024 + floor(previous / 2 ^ shift) % 1024 * left
    rest = math.fmod(part, window)
    whole = whole * 1024 + (part - rest) / window
  end
  return whole, rest
end

local function load_of(allowance)
  local load = log and log[SUM] or current
  if previous > 0 and meter == COUNTER then
    local whole, rest = overlap()
    load = load + whole + (rest > 0 and rest / window >= allowance / limit and 1 or 0)
  end
  return merged and load + merged[DEBT] or load
end

local function after_savings(amount)
  local paid = min(max(amount - max(capacity - load_of(capacity), 0), 0), savings[SAVED])
  savings[SAVED] = savings[SAVED] - paid
  return amount - paid
end

local function room_of()
  if not rights then
    return capacity - load_of(capacity) + (savings and savings[SAVED] or 0)
  end
  local ends, horizon = period_ends()
  local allowance = walk(time, ends)
  local room = allowance - load_of(allowance)
  if horizon == ends then
    return room
  end
  return min(room, walk(ends, horizon) - current)
end

