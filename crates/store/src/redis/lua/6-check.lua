-- A charge is its terms, its cost, how many checks in a row make it, and its intent: PEEK, SPEND, or
-- the cost that waits.
local COST, TIMES, INTENT, PEEK, SPEND = 7, 8, 9, -2, -1

local function spend(cost, left)
  local counted = savings and after_savings(cost) or cost
  current = current + counted < MAX_TOTAL and current + counted or MAX_TOTAL
  if log and counted > 0 then
    log_add(time, counted)
  end
  if kind < GLOBAL then
    return STORE
  end
  local before = own
  owner, own = incarnation, before + cost < MAX_TOTAL and before + cost or MAX_TOTAL
  if log then
    log[OWN_OFFSET] = time % window
  end

  local step = (capacity + -capacity % 16) / 16
  local allowance = rights and rights[SHARE] or capacity
  return (left * 2 <= allowance or before % step + cost >= step) and PUBLISH_NOW or PUBLISH
end

local function note_demand(cost, intent, left)
  if intent == SPEND then
    local memory, idle = window / 4, time - rights[ASKED_AT]
    rights[RECENT] = rights[RECENT] * memory / (memory + (idle > 0 and idle or 0)) + cost
    rights[ASKED_AT] = time
  elseif left >= 0 then
    rights[WAITING] = max(rights[WAITING] - cost, 0)
  elseif intent >= (time <= rights[WAITING_AT] + 50 and rights[WAITING] or 0) then
    rights[WAITING], rights[WAITING_AT] = intent, time
  end
  return left < 0 and PUBLISH_NOW or PUBLISH
end

-- Makes one charge of a check whose `others_fit` or not, and says whether the check can still pass.
local function check(place, charge, others_fit)
  open(cells[place], charge)
  local before, cost, intent = time, charge[COST], charge[INTENT]
  touch()
  local change = (adopt(charge) or time < before) and STORE or UNCHANGED
  local room = (recovered or kind < EXACT) and room_of() or 0
  local admitted = others_fit and room >= cost
  if intent ~= PEEK then
    if admitted then
      if charge[TIMES] > 1 then
        cost = cost * min(charge[TIMES], floor(room / cost))
      end
      change = spend(cost, room - cost)
    elseif cost > charge[4] and charge[5] > 0 and time == before then
      change = STORE
    end
    if rights and (admitted or room < cost) then
      change = max(change, note_demand(cost, intent, room - cost))
    end
  end
  if change ~= UNCHANGED then
    close(place, change)
  end
  return admitted
end

-- `steps` is a list of the different charges, and then two numbers for each charge to make: its
-- cell, and its place in that list, which is negative unless it is the check's last.
--
-- Each charge is made as if the later ones will fit. If one does not, the check is undone and made
-- again as a denial.
local function check_all(steps)
  local charges, first, admitted, undo = steps[1], 2, true, {}
  for step = 2, #steps, 2 do
    local place, number = steps[step], steps[step + 1]
    if number < 0 then
      local at = (step - first) / 2 * 3
      undo[at + 1], undo[at + 2], undo[at + 3] = cells[place], changes[place], expiries[place]
      admitted = check(place, charges[-number], admitted)
    else
      if not check(place, charges[number], admitted) then
        for done = first, step - 2, 2 do
          local earlier, at = steps[done], (done - first) / 2 * 3
          cells[earlier], changes[earlier], expiries[earlier] = undo[at + 1], undo[at + 2], undo[at + 3]
          check(earlier, charges[-steps[done + 1]], false)
        end
      end
      first, admitted = step + 2, true
    end
  end
end

