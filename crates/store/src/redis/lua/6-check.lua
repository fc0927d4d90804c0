-- A charge is its terms, its cost, how many checks in a row make it, and its intent: PEEK, SPEND, or
-- the cost that waits.
local COST, TIMES, INTENT, PEEK, SPEND = 7, 8, 9, -2, -1

local function spend(cost, left)
  local counted, change = cost, STORE
  if saved > 0 then
    counted = after_savings(cost)
  end
  current = current + counted
  if current > MAX_TOTAL then
    current = MAX_TOTAL
  end
  if records and counted > 0 then
    log_add(time, counted)
  end
  if kind >= GLOBAL then
    local step = (capacity + -capacity % 16) / 16
    change = (left * 2 <= (share or capacity) or own % step + cost >= step) and PUBLISH_NOW or PUBLISH
    own = own + cost < MAX_TOTAL and own + cost or MAX_TOTAL
    if owner ~= incarnation then
      owner, head = incarnation, false
    end
    if records then
      own_offset = time % window
    end
  end
  return change
end

local function note_demand(cost, intent, left)
  if intent == SPEND then
    local memory, idle = window / 4, time - asked_at
    recent, asked_at = recent * memory / (memory + (idle > 0 and idle or 0)) + cost, time
  elseif left >= 0 then
    waiting = max(waiting - cost, 0)
  elseif intent >= (time <= waiting_at + 50 and waiting or 0) then
    waiting, waiting_at = intent, time
  end
  return left < 0 and PUBLISH_NOW or PUBLISH
end

-- Makes one charge of a check whose `others_fit` or not, and says whether the check can still pass.
local function check(place, charge, others_fit)
  open(cells[place], charge)
  local before, cost, room = time, charge[COST], 0
  touch()
  local adopted = adopt(charge)
  local change = (adopted or time < before) and STORE or UNCHANGED
  if recovered or kind < EXACT then
    room = room_of()
  end
  local admitted = others_fit and room >= cost
  if charge[INTENT] ~= PEEK then
    if admitted then
      if charge[TIMES] > 1 then
        cost = cost * min(charge[TIMES], floor(room / cost))
      end
      change = spend(cost, room - cost)
    elseif cost > charge[CAPACITY] and charge[ROLLOVER] > 0 and time == before then
      change = STORE
    end
    if share and (admitted or room < cost) then
      local noted = note_demand(cost, charge[INTENT], room - cost)
      change = noted > change and noted or change
    end
  end
  if change ~= UNCHANGED then
    close(place, change, cost)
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
      admitted = check(place, charges[number], admitted)
      if not admitted then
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

