-- A stored cell starts with these fields, big-endian:
--   version, kind, window, time, owner, limit, capacity, current, previous, own, own_previous
-- Narrow, they take the 44 bytes that Redis holds in one allocation. Amounts that need more make
-- them wide, which adds IS_WIDE to the kind. A cell with any group goes on with a MessagePack array
-- of all four.
local NARROW, WIDE = '>BBI6I6I6IIIIII', '>BBI6I6I6I7I7I7dI7I7'
local ABSENT = '-'
local VERSION, IS_WIDE = 1, 32
local SUM, RECORDS, OWN_OFFSET, OWN_PREVIOUS_OFFSET = 1, 2, 3, 4
local DEBT, PREVIOUS_DEBT, EXCESS, REVISION, LEDGER, RETIRED = 1, 2, 3, 4, 5, 6
local SHARE, RECENT, ASKED_AT, WAITING, WAITING_AT, DEAL, DEAL_SHARE, DEAL_UNTIL, LOANS = 1, 2, 3, 4, 5, 6, 7, 8, 9
local ROLLOVER, SAVED = 1, 2

-- A kind is a meter, plus GLOBAL or EXACT when the cell is shared.
local FIXED, COUNTER, SLIDING_LOG, BUCKET, CALENDAR = 0, 1, 2, 3, 4
local GLOBAL, EXACT = 8, 16

local UNCHANGED, STORE, PUBLISH, PUBLISH_NOW = 0, 1, 2, 3
local MAX_TOTAL, MAX_SKEW, MAX_STEP = 4e15, 2000, 4200000

-- Opens the stored cell, or else a new one. Terms are {kind, window, limit, capacity, rollover,
-- share}, and whatever an operation adds.
local function open(stored, terms)
  log, merged, rights, savings, renewed = false, false, false, false, stored == ABSENT
  if not renewed then
    local version, rest
    version, kind, window, time, owner, limit, capacity, current, previous, own, own_previous, rest =
      read(NARROW, stored)
    if version ~= VERSION then
      error('a counter was written by a later release of Weir')
    elseif kind >= IS_WIDE then
      limit, capacity, current, previous, own, own_previous, rest = select(6, read(WIDE, stored))
      kind = kind - IS_WIDE
    end
    if rest < #stored then
      -- This offset counts from 0, so it passes over the array's length.
      log, merged, rights, savings = select(2, cmsgpack.unpack_limit(stored, 4, rest))
    end
    meter = kind % 8
  else
    kind, meter, window, limit, capacity = terms[1], terms[1] % 8, terms[2], terms[3], terms[4]
    time = meter == CALENDAR and min(now, window - 1) or now
    current, previous, owner, own, own_previous = 0, 0, 0, 0, 0
    log, savings = meter == SLIDING_LOG and { 0, '', 0, 0 }, terms[5] > 0 and { terms[5], 0 }
  end
  slot = window < 1000 and meter == BUCKET and 1000 or window
end

-- When the cell's period ends, and its horizon.
local function period_ends()
  local period = window * ceil(capacity / limit)
  local ends = time - time % period + period
  return ends, (meter == FIXED or meter == CALENDAR) and ends or ends + period
end

local function spans(amount)
  return ceil(min(amount * window / limit, 36525 * 86400000))
end

local function last_loan_end()
  return rights[LOANS][#rights[LOANS] - 1] or 0
end

local function expires_at()
  local kept = savings and 35 * 86400000 or 0
  local ends
  if meter == CALENDAR then
    return window + MAX_SKEW + 3 * kept
  elseif meter == BUCKET then
    ends = time + spans(current) + 1
  elseif log then
    ends = time + window
  else
    ends = time - time % window + (meter == FIXED and window or 2 * window)
  end
  if kind >= GLOBAL then
    local excess = merged and merged[EXCESS] or 0
    local remembered = time - time % slot + 2 * slot + (excess > 0 and spans(excess) or 0)
    if remembered > ends then
      ends = remembered
    end
    if rights then
      ends = max(ends, select(2, period_ends()), last_loan_end(), rights[DEAL_UNTIL])
    end
  end
  return ends + kept
end

-- Notes the open cell as the new state of its place. A negative expiry says that it must outlast a
-- step of the clock: see 8-step.lua.
local function close(place, change)
  local is_narrow = limit + capacity + current + previous + own + own_previous < 2 ^ 32 and previous % 1 == 0
  local bytes = write(is_narrow and NARROW or WIDE, VERSION, is_narrow and kind or kind + IS_WIDE,
    window, time, owner, limit, capacity, current, previous, own, own_previous)
  if log or merged or rights or savings then
    bytes = bytes .. cmsgpack.pack({ log, merged, rights, savings })
  end
  cells[place] = bytes
  if change > changes[place] then
    changes[place] = change
  end
  local used = log and log[SUM] or meter == COUNTER and current + previous or current
  if 2 * used >= (rights and rights[SHARE] or capacity) and window <= MAX_STEP then
    expiries[place] = -expires_at()
  elseif renewed or meter > COUNTER then
    expiries[place] = expires_at()
  end
end

