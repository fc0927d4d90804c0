-- These files, in order, are one script. It is the twin of weir-core's `cell` module, which has the
-- reasons; functions have the same names in both. Numbers are doubles, exact below 2^53.

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

-- A cell is a MessagePack array. It ends after its last field in use, and a group that it lacks
-- before then is false. PREVIOUS holds a bucket's `drained`. A CAPACITY that is the limit is stored
-- as 0, which keeps most cells within the 44 bytes that Redis holds in one allocation.
local VERSION, KIND, WINDOW, LIMIT, CAPACITY, TIME, CURRENT, PREVIOUS = 1, 2, 3, 4, 5, 6, 7, 8
local INCARNATION, OWN, OWN_OFFSET, OWN_PREVIOUS, OWN_PREVIOUS_OFFSET = 9, 10, 11, 12, 13
local LOG, MERGED, RIGHTS, SAVINGS = 14, 15, 16, 17
-- The groups' fields.
local SUM, RECORDS = 1, 2
local DEBT, PREVIOUS_DEBT, EXCESS, REVISION, LEDGER, RETIRED = 1, 2, 3, 4, 5, 6
local SHARE, RECENT, ASKED_AT, WAITING, WAITING_AT, DEAL, DEAL_SHARE, DEAL_UNTIL, LOANS = 1, 2, 3, 4, 5, 6, 7, 8, 9
local ROLLOVER, SAVED = 1, 2

-- KIND is a meter, plus GLOBAL or EXACT when the cell is shared.
local FIXED, COUNTER, SLIDING_LOG, BUCKET, CALENDAR = 0, 1, 2, 3, 4
local GLOBAL, EXACT = 8, 16

local UNCHANGED, STORE, PUBLISH, PUBLISH_NOW = 0, 1, 2, 3
local MAX_TOTAL, MAX_SKEW = 4e15, 2000

local now, incarnation, recovered

-- The cells that are new, or whose terms, slot or ledger have changed. A window's expiry depends on
-- nothing else, and Redis stores a value sooner if it may keep the expiry that it has.
local renewed = {}

local function set_group(cell, field, group)
  for missing = #cell + 1, field - 1 do
    cell[missing] = missing < LOG and 0
  end
  cell[field] = group
  return group
end

-- Terms are {kind, window, limit, capacity, rollover, share}, and whatever an operation adds.
local function new_cell(terms)
  local time = terms[1] % 8 == CALENDAR and min(now, terms[2] - 1) or now
  local cell = { 1, terms[1], terms[2], terms[3], terms[4], time, 0, 0 }
  renewed[cell] = true
  if terms[5] > 0 then
    set_group(cell, SAVINGS, { terms[5], 0 })
  end
  return cell
end

local function merged_of(cell)
  return cell[MERGED] or set_group(cell, MERGED, { 0, 0, 0, 0, '', {} })
end

local function slot_length(cell)
  local window = cell[WINDOW]
  return window < 1000 and cell[KIND] % 8 == BUCKET and 1000 or window
end

-- When the cell's period ends, and its horizon.
local function period_ends(cell)
  local period, meter = cell[WINDOW] * ceil(cell[CAPACITY] / cell[LIMIT]), cell[KIND] % 8
  local ends = cell[TIME] - cell[TIME] % period + period
  return ends, (meter == FIXED or meter == CALENDAR) and ends or ends + period
end

