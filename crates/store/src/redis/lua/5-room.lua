local function adopt(cell, terms)
  local kind, limit, capacity, rollover, share = terms[1], terms[3], terms[4], terms[5], terms[6]
  local rights, savings, merged = cell[RIGHTS], cell[SAVINGS], cell[MERGED]
  local same = kind == cell[KIND] and capacity == cell[CAPACITY] and (kind < EXACT or rights and rights[SHARE] == share)
  if same and limit == cell[LIMIT] and rollover == (savings and savings[ROLLOVER] or 0) then
    return false
  end
  renewed[cell] = true
  if kind >= EXACT then
    rights = rights or set_group(cell, RIGHTS, { 0, 0, 0, 0, 0, 0, 0, 0, {} })
    if cell[KIND] >= EXACT and capacity < cell[CAPACITY] then
      raise_deal(rights, cell[CAPACITY], rights[SHARE], max(select(2, period_ends(cell)), last_loan_end(rights)))
    end
    rights[SHARE] = share
  else
    if rights then
      cell[RIGHTS] = false
    end
    if kind % 8 == BUCKET and limit < cell[LIMIT] and cell[CURRENT] > capacity then
      cell[KIND], cell[CAPACITY] = kind, capacity
      return not same
    end
  end
  if merged and limit < cell[LIMIT] then
    local scale = limit / cell[LIMIT]
    merged[DEBT], merged[EXCESS] = floor(merged[DEBT] * scale), floor(merged[EXCESS] * scale)
  end
  cell[KIND], cell[LIMIT], cell[CAPACITY] = kind, limit, capacity
  if savings or rollover > 0 then
    set_group(cell, SAVINGS, rollover > 0 and { rollover, min(savings and savings[SAVED] or 0, rollover) })
  end
  return true
end

-- Long multiplication, ten bits at a time, when the product would not be exact.
local function overlap(previous, time, window)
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

local function load_of(cell, allowance)
  local meter, load = cell[KIND] % 8, cell[CURRENT]
  if meter == SLIDING_LOG then
    load = cell[LOG] and cell[LOG][SUM] or 0
  elseif meter == COUNTER and cell[PREVIOUS] > 0 then
    local whole, rest = overlap(cell[PREVIOUS], cell[TIME], cell[WINDOW])
    load = load + whole + (rest > 0 and rest / cell[WINDOW] >= allowance / cell[LIMIT] and 1 or 0)
  end
  return cell[MERGED] and load + cell[MERGED][DEBT] or load
end

local function after_savings(cell, amount)
  local savings, capacity = cell[SAVINGS], cell[CAPACITY]
  local paid = min(max(amount - max(capacity - load_of(cell, capacity), 0), 0), savings[SAVED])
  savings[SAVED] = savings[SAVED] - paid
  return amount - paid
end

local function room_of(cell)
  local rights, capacity = cell[RIGHTS], cell[CAPACITY]
  if not rights then
    return capacity - load_of(cell, capacity) + (cell[SAVINGS] and cell[SAVINGS][SAVED] or 0)
  end
  local ends, horizon = period_ends(cell)
  local allowance = walk(rights, capacity, cell[TIME], ends)
  local room = allowance - load_of(cell, allowance)
  if horizon == ends then
    return room
  end
  return min(room, walk(rights, capacity, ends, horizon) - cell[CURRENT])
end

