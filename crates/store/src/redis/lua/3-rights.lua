-- LOANS is flat: until, net, until, net.

local function raise_deal(dealt, share, ends)
  rights[DEAL_UNTIL] = max(rights[DEAL_UNTIL], ends)
  if dealt > rights[DEAL] then
    rights[DEAL], rights[DEAL_SHARE] = dealt, share
  end
end

local function rights_expire(to)
  local loans = rights[LOANS]
  while loans[1] and loans[1] <= to do
    table.remove(loans, 1)
    table.remove(loans, 1)
  end
  if rights[DEAL_UNTIL] <= to then
    rights[DEAL], rights[DEAL_SHARE], rights[DEAL_UNTIL] = 0, 0, 0
  end
end

-- Both `allowance` and `held_time` of from..to.
local function walk(from, to)
  local loans, index, lowest, held_time = rights[LOANS], 1, capacity, 0
  while from < to do
    while loans[index] and loans[index] <= from do
      index = index + 2
    end
    local stop, held, whole = loans[index] or to, loans[index + 1] or 0, capacity
    if stop > to then
      stop = to
    end
    if from < rights[DEAL_UNTIL] and rights[DEAL] > capacity then
      stop, held, whole = min(stop, rights[DEAL_UNTIL]), held + rights[DEAL_SHARE], rights[DEAL]
    else
      held = held + rights[SHARE]
    end
    if held - (whole - capacity) < lowest then
      lowest = held - (whole - capacity)
    end
    if held >= whole then
      held_time = held_time + (stop - from)
    elseif held > 0 then
      held_time = held_time + (stop - from) * (held / whole) * 0.999999999999
    end
    from = stop
  end
  return lowest, held_time
end

