-- A stored cell starts with these fields, big-endian:
--   version, kind, window, owner, limit, capacity; time, current, previous, own, own_previous
-- Narrow, they take the 44 bytes that Redis holds in one allocation. Amounts that need more make
-- them wide, which adds IS_WIDE to the kind.
local NARROW, WIDE = '>BBI6I6III6IIII', '>BBI6I6I7I7I6I7dI7I7'
local HEAD, AFTER_HEAD = '>BBI6I6II', '>c22I6IIII'
local VERSION, IS_WIDE = 1, 32
local ABSENT = '-'

-- Then come the sections that it needs, each behind its tag. A string follows its length.
local LOG, RIGHTS, DEALINGS, SAVINGS, DEBTS, MERGED = 128, 129, 130, 131, 132, 133
local NARROW_LOG, WIDE_LOG = '>BIIIIc0', '>BI7I6I6Ic0'
local RIGHTS_FIELDS, DEALINGS_FIELDS = '>BI7dI6', '>BI7I6I7I7I6Ic0'
local SAVINGS_FIELDS, DEBTS_FIELDS, MERGED_FIELDS = '>BI7I7', '>BI7I7I7', '>BI6I2c0Ic0'

-- The strings hold records: a log's time and amount; a loan's end and net amount; and a retired
-- total's incarnation, time and amount.
local RECORD, RECORD_BYTES = '>I6I7', 13
local LOAN, LOAN_BYTES = '>I6i8', 14
local RETIRED, RETIRED_BYTES = '>I6I6I7', 19

local function drop_rights()
  share, recent, asked_at = false, 0, 0
  waiting, waiting_at, deal, deal_share, deal_until, loans = 0, 0, 0, 0, 0, ''
end

local function drop_sections()
  drop_rights()
  records, sum, own_offset, own_previous_offset = false, 0, 0, 0
  rollover, saved, debt, previous_debt, excess = 0, 0, 0, 0, 0
  revision, ledger, retired, extended = false, '', '', false
end

local function read_sections(stored, at)
  extended = true
  while at <= #stored do
    local tag, _ = byte(stored, at)
    if tag == LOG then
      _, sum, own_offset, own_previous_offset, records, at = read(head and NARROW_LOG or WIDE_LOG, stored, at)
    elseif tag == MERGED then
      _, revision, retired, ledger, at = read(MERGED_FIELDS, stored, at)
    elseif tag == RIGHTS then
      _, share, recent, asked_at, at = read(RIGHTS_FIELDS, stored, at)
    elseif tag == DEALINGS then
      _, waiting, waiting_at, deal, deal_share, deal_until, loans, at = read(DEALINGS_FIELDS, stored, at)
    elseif tag == SAVINGS then
      _, rollover, saved, at = read(SAVINGS_FIELDS, stored, at)
    elseif tag == DEBTS then
      _, debt, previous_debt, excess, at = read(DEBTS_FIELDS, stored, at)
    else
      error('a counter is damaged')
    end
  end
end

-- A log needs no section while all of `current` is one record at `time`, as after a key's first use.
local function imply_log()
  sum, own_offset, extended = current, own > 0 and time % window or 0, true
  records = write(RECORD, time, current)
end

local function is_log_implied()
  local has_own = own_previous_offset == 0 and own_offset == (own > 0 and time % window or 0)
  return has_own and #records == RECORD_BYTES and sum == current and read(RECORD, records) == time
end

local function with_sections(bytes, is_narrow)
  local is_implied = true
  if records then
    is_implied = is_log_implied()
  end
  if not is_implied then
    bytes = bytes
      .. write(is_narrow and NARROW_LOG or WIDE_LOG, LOG, sum, own_offset, own_previous_offset, #records, records)
  end
  if share then
    bytes = bytes .. write(RIGHTS_FIELDS, RIGHTS, share, recent, asked_at)
    if waiting + waiting_at + deal + deal_until + #loans > 0 then
      bytes = bytes
        .. write(DEALINGS_FIELDS, DEALINGS, waiting, waiting_at, deal, deal_share, deal_until, #loans, loans)
    end
  end
  if rollover > 0 then
    bytes = bytes .. write(SAVINGS_FIELDS, SAVINGS, rollover, saved)
  end
  if revision then
    if debt + previous_debt + excess > 0 then
      bytes = bytes .. write(DEBTS_FIELDS, DEBTS, debt, previous_debt, excess)
    end
    bytes = bytes .. write(MERGED_FIELDS, MERGED, revision, #retired, retired, #ledger, ledger)
  end
  return bytes
end

-- Opens the stored cell, or else a new one on these terms.
local function open(stored, terms)
  if extended then
    drop_sections()
  end
  if stored ~= ABSENT then
    local stored_head, rest
    stored_head, time, current, previous, own, own_previous, rest = read(AFTER_HEAD, stored)
    if stored_head ~= head then
      local version
      head, version, kind, window, owner, limit, capacity = stored_head, read(HEAD, stored)
      if version ~= VERSION then
        error('a counter was written by a later release of Weir')
      elseif kind >= IS_WIDE then
        head, kind, extended = false, kind - IS_WIDE, true
        limit, capacity, time, current, previous, own, own_previous, rest = select(5, read(WIDE, stored))
      end
      meter = kind % 8
      slot = window < 1000 and meter == BUCKET and 1000 or window
    end
    if rest <= #stored then
      read_sections(stored, rest)
    end
    if meter == SLIDING_LOG and not records then
      imply_log()
    end
    renewed = false
  else
    kind, window, limit, capacity = terms[KIND], terms[WINDOW], terms[LIMIT], terms[CAPACITY]
    meter, rollover, head, renewed = kind % 8, terms[ROLLOVER], false, true
    slot = window < 1000 and meter == BUCKET and 1000 or window
    time = meter == CALENDAR and now >= window and window - 1 or now
    current, previous, owner, own, own_previous = 0, 0, 0, 0, 0
    if meter == SLIDING_LOG or rollover > 0 then
      records, extended = meter == SLIDING_LOG and '', true
    end
  end
end

local function to_bytes()
  local is_narrow = limit + capacity + current + previous + own + own_previous < 2 ^ 32
  if extended and (previous % 1 > 0 or sum + own_offset + own_previous_offset >= 2 ^ 32) then
    is_narrow = false
  end
  local bytes
  if is_narrow and head then
    bytes = write(AFTER_HEAD, head, time, current, previous, own, own_previous)
  else
    bytes = write(is_narrow and NARROW or WIDE, VERSION, is_narrow and kind or kind + IS_WIDE,
      window, owner, limit, capacity, time, current, previous, own, own_previous)
  end
  if extended then
    bytes = with_sections(bytes, is_narrow)
  end
  return bytes
end

