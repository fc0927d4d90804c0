local CHECKED, REFUNDED = 0, 2

local function give_back(at, amount, windows_ago)
  if records then
    log_remove(at, amount)
  end
  if windows_ago == 1 then
    previous = max(previous - amount, 0)
  else
    excess = max(excess - min(amount, max(current + debt - limit, 0)), 0)
    current = max(current - amount, 0)
    if current == 0 and meter == BUCKET then
      previous = 0
    end
  end
end

-- `checked` is how much of the amount can become debt.
local function add_to_window(amount, checked, windows_ago, max_debt)
  local room = limit - current - debt
  if room < 0 then
    room = 0
  end
  if windows_ago == 0 then
    current = current + amount < MAX_TOTAL and current + amount or MAX_TOTAL
  else
    checked = min(max(checked - max(limit - previous - previous_debt, 0), 0), max_debt)
    previous = min(previous + amount, MAX_TOTAL)
    debt = debt + min(checked, room)
  end
  excess = excess + (checked > room and checked - room or 0)
  if excess > max_debt then
    excess = max_debt
  end
end

local function absorb(usage_kind, at, amount, max_debt)
  at = at < time and at or time
  local windows_ago = meter == BUCKET and 0 or (time - time % window - (at - at % window)) / window
  if windows_ago <= 1 and usage_kind == REFUNDED then
    give_back(at, amount, windows_ago)
  elseif windows_ago <= 1 then
    if saved > 0 and windows_ago == 0 then
      amount = after_savings(amount)
    elseif saved > 0 then
      saved, amount = max(saved - amount, 0), max(amount - saved, 0)
    end
    if meter == BUCKET then
      local most = usage_kind == CHECKED and capacity + max_debt or MAX_TOTAL
      current = max(current, min(current + amount, most, MAX_TOTAL))
    else
      if records and at + window > time and amount > 0 then
        log_add(at, amount)
      end
      add_to_window(amount, usage_kind == CHECKED and amount or 0, windows_ago, max_debt)
    end
  end
end

-- An amendment is its terms and these fields. Four for its rights follow if it is `exact`, and then
-- three for each usage.
local READ_REVISION, MAX_DEBT, MIN_LEVEL, CEILING_SLOT, CEILING, CLEAR, AT_ONCE, LEDGER = 7, 8, 9, 10, 11, 12, 13, 14

-- Gives 1 if it was applied, and 0 if not.
local function amend(place, amendment)
  open(cells[place], amendment)
  touch()
  local covered = amendment[CEILING_SLOT] < 0
    or floor(time / slot) == amendment[CEILING_SLOT] and own <= amendment[CEILING]
  local applies = covered and amendment[READ_REVISION] == (revision or 0)
  if applies then
    adopt(amendment)
    extended, revision, ledger, retired = true, (revision or 0) + 1, amendment[LEDGER], ''
    local excess_before = excess
    if amendment[CLEAR] == 1 then
      debt, previous_debt, excess = 0, 0, 0
      if meter == BUCKET then
        current, previous = 0, 0
      end
    end
    for index = LEDGER + (share and 5 or 1), #amendment, 3 do
      absorb(amendment[index], amendment[index + 1], amendment[index + 2], amendment[MAX_DEBT])
    end
    if meter == BUCKET and amendment[MIN_LEVEL] > 0 and amendment[MIN_LEVEL] >= current then
      current, previous = amendment[MIN_LEVEL], 0
    end
    if share then
      raise_deal(amendment[LEDGER + 1], amendment[LEDGER + 2], amendment[LEDGER + 3])
      loans = amendment[LEDGER + 4]
    end
    renewed = renewed or share or excess ~= excess_before
    close(place, amendment[AT_ONCE] == 1 and PUBLISH_NOW or STORE, math.huge)
  end
  return applies and 1 or 0
end

