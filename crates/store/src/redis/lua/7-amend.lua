local CHECKED, REFUNDED = 0, 2

local function give_back(cell, at, amount, windows_ago)
  if cell[LOG] then
    log_remove(cell[LOG], at, amount)
  end
  if windows_ago == 1 then
    cell[PREVIOUS] = max(cell[PREVIOUS] - amount, 0)
    return
  end
  local merged = cell[MERGED]
  merged[EXCESS] = max(merged[EXCESS] - min(amount, max(cell[CURRENT] + merged[DEBT] - cell[LIMIT], 0)), 0)
  cell[CURRENT] = max(cell[CURRENT] - amount, 0)
  if cell[CURRENT] == 0 and cell[KIND] % 8 == BUCKET then
    cell[PREVIOUS] = 0
  end
end

local function absorb(cell, kind, at, amount, max_debt)
  local meter, time, window, limit = cell[KIND] % 8, cell[TIME], cell[WINDOW], cell[LIMIT]
  local merged, savings = cell[MERGED], cell[SAVINGS]
  at = min(at, time)
  local windows_ago = meter == BUCKET and 0 or (time - time % window - (at - at % window)) / window
  if windows_ago > 1 then
    return
  elseif kind == REFUNDED then
    return give_back(cell, at, amount, windows_ago)
  end
  if savings and windows_ago == 0 then
    amount = after_savings(cell, amount)
  elseif savings then
    local paid = min(amount, savings[SAVED])
    savings[SAVED], amount = savings[SAVED] - paid, amount - paid
  end
  if meter == BUCKET then
    local most = kind == CHECKED and cell[CAPACITY] + max_debt or MAX_TOTAL
    cell[CURRENT] = max(cell[CURRENT], min(cell[CURRENT] + amount, most, MAX_TOTAL))
    return
  end
  if meter == SLIDING_LOG and at + window > time and amount > 0 then
    log_add(cell, at, amount)
  end
  local room, over = limit - cell[CURRENT] - merged[DEBT], kind == CHECKED and amount or 0
  if room < 0 then
    room = 0
  end
  if windows_ago == 0 then
    cell[CURRENT] = min(cell[CURRENT] + amount, MAX_TOTAL)
  else
    over = min(max(over - max(limit - cell[PREVIOUS] - merged[PREVIOUS_DEBT], 0), 0), max_debt)
    cell[PREVIOUS] = min(cell[PREVIOUS] + amount, MAX_TOTAL)
    merged[DEBT] = merged[DEBT] + min(over, room)
  end
  merged[EXCESS] = min(merged[EXCESS] + (over > room and over - room or 0), max_debt)
end

local function amend(cell, amendment, ledger)
  local revision, max_debt, min_level, deal, deal_share, deal_until = unpack(amendment, 7, 12)
  local ceiling_slot, ceiling, clear, publish, usage, loans = unpack(amendment, 13, 18)
  touch(cell)
  local covered = ceiling_slot < 0
    or floor(cell[TIME] / slot_length(cell)) == ceiling_slot and (cell[OWN] or 0) <= ceiling
  if revision ~= (cell[MERGED] and cell[MERGED][REVISION] or 0) or not covered then
    return UNCHANGED
  end
  adopt(cell, amendment)
  renewed[cell] = true
  local merged, is_bucket = merged_of(cell), cell[KIND] % 8 == BUCKET
  merged[REVISION], merged[LEDGER] = revision + 1, ledger
  if merged[RETIRED][1] then
    merged[RETIRED] = {}
  end
  if clear == 1 then
    merged[DEBT], merged[PREVIOUS_DEBT], merged[EXCESS] = 0, 0, 0
    if is_bucket then
      cell[CURRENT], cell[PREVIOUS] = 0, 0
    end
  end
  for index = 1, #usage, 3 do
    absorb(cell, usage[index], usage[index + 1], usage[index + 2], max_debt)
  end
  if is_bucket and min_level > 0 and min_level >= cell[CURRENT] then
    cell[CURRENT], cell[PREVIOUS] = min_level, 0
  end
  if cell[RIGHTS] then
    raise_deal(cell[RIGHTS], deal, deal_share, deal_until)
    cell[RIGHTS][LOANS] = loans
  end
  return publish == 1 and PUBLISH_NOW or STORE
end

