-- A charge is its terms, its cost, and its intent: PEEK, SPEND, or the cost that waits.
local COST, INTENT, PEEK, SPEND = 7, 8, -2, -1

local function spend(cell, cost, left)
  local kind = cell[KIND]
  local counted = cell[SAVINGS] and after_savings(cell, cost) or cost
  local current = cell[CURRENT] + counted
  cell[CURRENT] = current < MAX_TOTAL and current or MAX_TOTAL
  if kind % 8 == SLIDING_LOG and counted > 0 then
    log_add(cell, cell[TIME], counted)
  end
  if kind < GLOBAL then
    return STORE
  end
  if not cell[OWN] then
    set_group(cell, OWN_PREVIOUS_OFFSET, 0)
  end
  local before, capacity = cell[OWN], cell[CAPACITY]
  cell[INCARNATION] = incarnation
  if kind % 8 == SLIDING_LOG then
    cell[OWN_OFFSET] = cell[TIME] % cell[WINDOW]
  end
  cell[OWN] = before + cost < MAX_TOTAL and before + cost or MAX_TOTAL

  local step = (capacity + -capacity % 16) / 16
  local allowance = cell[RIGHTS] and cell[RIGHTS][SHARE] or capacity
  return (left * 2 <= allowance or before % step + cost >= step) and PUBLISH_NOW or PUBLISH
end

local function note_demand(cell, charge, left)
  local rights, time, intent = cell[RIGHTS], cell[TIME], charge[INTENT]
  if intent == SPEND then
    local memory, idle = cell[WINDOW] / 4, time - rights[ASKED_AT]
    rights[RECENT] = rights[RECENT] * memory / (memory + (idle > 0 and idle or 0)) + charge[COST]
    rights[ASKED_AT] = time
  elseif left >= 0 then
    rights[WAITING] = max(rights[WAITING] - charge[COST], 0)
  elseif intent >= (time <= rights[WAITING_AT] + 50 and rights[WAITING] or 0) then
    rights[WAITING], rights[WAITING_AT] = intent, time
  end
  return left < 0 and PUBLISH_NOW or PUBLISH
end

-- `steps` is a list of the different charges, and then two numbers for each charge to make: its
-- cell, and its place in that list, which is negative unless it is the check's last.
local function check_all(cells, changes, steps)
  local charges, first, admitted, lefts = steps[1], 2, true, {}
  for step = 2, #steps, 2 do
    local place, number = steps[step], steps[step + 1]
    local charge = charges[number < 0 and -number or number]
    local cell = cells[place]
    if not cell then
      cell = new_cell(charge)
      cells[place] = cell
    end
    local before = cell[TIME]
    touch(cell)
    if (adopt(cell, charge) or cell[TIME] < before) and changes[place] == UNCHANGED then
      changes[place] = STORE
    end
    local left = ((recovered or charge[1] < EXACT) and room_of(cell) or 0) - charge[COST]
    admitted = admitted and left >= 0
    lefts[step - first + 1] = left

    if number > 0 then
      for done = first, step, 2 do
        local at, own_left = steps[done], lefts[done - first + 1]
        local own = done == step and charge or charges[-steps[done + 1]]
        if own[INTENT] ~= PEEK then
          local change = admitted and spend(cells[at], own[COST], own_left) or UNCHANGED
          if own[1] >= EXACT and (admitted or own_left < 0) then
            change = max(change, note_demand(cells[at], own, own_left))
          end
          if change > changes[at] then
            changes[at] = change
          end
        end
      end
      first, admitted = step + 2, true
    end
  end
end

