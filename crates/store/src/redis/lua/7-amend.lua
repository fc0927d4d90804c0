local CHECKED, REFUNDED = 0, 2

local function give_back(at, amount, windows_ago)
  if log then
    log_remove(at, amount)
  end
  if windows_ago == 1 then
    previous = max(previous - amount, 0)
    return
  end
  merged[EXCESS] = max(merged[EXCESS] - min(amount, max(current + merged[DEBT] - limit, 0)), 0)
  current = max(current - amount, 0)
  if current == 0 and meter == BUCKET then
    previous = 0
  end
end

local function absorb(usage_kind, at, amount, max_debt)
  at = min(at, time)
  local windows_ago = meter == BUCKET and 0 or (time - time % window - (at - at % window)) / window
  if windows_ago > 1 then
    return
  elseif usage_kind == REFUNDED then
    return give_back(at, amount, windows_ago)
  end
  if savings and windows_ago == 0 then
    amount = after_savings(amount)
  elseif savings then
    local paid = min(amount, savings[SAVED])
    savings[SAVED], amount = savings[SAVED] - paid, amount - paid
  end
  if meter == BUCKET then
    local most = usage_kind == CHECKED and capacity + max_debt or MAX_TOTAL
    current = max(current, min(current + amount, most, MAX_TOTAL))
    return
  end
  if log and at + window > time and amount > 0 then
    log_add(at, amount)
  end
  local room, over = limit - current - merged[DEBT], usage_kind == CHECKED and amount or 0
  if room < 0 then
    room = 0
  end
  if windows_ago == 0 then
    current = min(current + amount, MAX_TOTAL)
  else
    over = min(max(over - max(limit - previous - merged[PREVIOUS_DEBT], 0), 0), max_debt)
    previous = min(previous + amount, MAX_TOTAL)
    merged[DEBT] = merged[DEBT] + min(over, room)
  end
  merged[EXCESS] = min(merged[EXCESS] + (over > room and over - room or 0), max_debt)
end

-- An amendment is its terms, these fields, and then three numbers for each usage.
local READ_REVISION, MAX_DEBT, MIN_LEVEL, CEILING_SLOT, CEILING, CLEAR, AT_ONCE = 7, 8, 9, 10, 11, 12, 13
local NEW_RIGHTS, USAGE = 14, 15

local function amend(place, amendment, ledger)
  open(cells[place], amendment)
  touch()
  local covered = amendment[CEILING_SLOT] < 0
    or floor(time / slot) == amendment[CEILING_SLOT] and own <= amendment[CEILING]
  if amendment[READ_REVISION] ~= (merged and merged[REVISION] or 0) or not covered then
    return false
  end
  adopt(amendment)
  renewed, merged = true, merged or { 0, 0, 0, 0, '', {} }
  merged[REVISION], merged[LEDGER] = merged[REVISION] + 1, ledger
  if merged[RETIRED][1] then
    merged[RETIRED] = {}
  end
  if amendment[CLEAR] == 1 then
    merged[DEBT], merged[PREVIOUS_DEBT], merged[EXCESS] = 0, 0, 0
    if meter == BUCKET then
      current, previous = 0, 0
    end
  end
  for index = USAGE, #amendment, 3 do
    absorb(amendment[index], amendment[index + 1], amendment[index + 2], amendment[MAX_DEBT])
  end
  if meter == BUCKET and amendment[MIN_LEVEL] > 0 and amendment[MIN_LEVEL] >= current then
    current, previous = amendment[MIN_LEVEL], 0
  end
  if rights then
    local dealt, share, ends, loans = unpack(amendment[NEW_RIGHTS])
    raise_deal(dealt, share, ends)
    rights[LOANS] = loans
  end
  close(place, amendment[AT_ONCE] == 1 and PUBLISH_NOW or STORE)
  return true
end

