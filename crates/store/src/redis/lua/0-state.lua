-- These files, in order, are one script. It is the twin of weir-core's `cell` module, which has the
-- reasons; functions have the same names in both. Numbers are doubles, exact below 2^53.
--
-- `flatten.rs` puts each function's body where it is called. So a call stands alone on its line, or
-- alone after `=`, and only a function's last line may return.

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local call, read, write, byte, slice = redis.call, struct.unpack, struct.pack, string.byte, string.sub

local now, incarnation, recovered

-- The open cell. One is open at a time, which spares a table for each.
-- `owner` is the incarnation that `own` belongs to, and `previous` holds a bucket's `drained`.
local kind, meter, window, slot, owner, limit, capacity
local time, current, previous, own, own_previous
-- The first of those two lines as it was stored, or false once any of it differs. Most cells of a
-- call start alike, and those fields are then neither read nor written one by one.
local head = false
-- Whether it is new, or its terms, slot, excess or loans have changed. A window's expiry depends on nothing
-- else, and Redis stores a value sooner if it may keep the expiry that it has.
local renewed

-- What only some cells have. Unless `extended` is set, all are as `drop_sections` leaves them.
local extended = true
local records, sum, own_offset, own_previous_offset
local share, recent, asked_at
local waiting, waiting_at, deal, deal_share, deal_until, loans
local rollover, saved
local debt, previous_debt, excess
local revision, ledger, retired

-- For each of the call's cells: its bytes or ABSENT, what must happen to it, and any new expiry.
local cells, changes, expiries

-- A kind is a meter, plus GLOBAL or EXACT when the cell is shared.
local FIXED, COUNTER, SLIDING_LOG, BUCKET, CALENDAR = 0, 1, 2, 3, 4
local GLOBAL, EXACT = 8, 16

-- Terms are a list of these, and whatever an operation adds.
local KIND, WINDOW, LIMIT, CAPACITY, ROLLOVER, SHARE = 1, 2, 3, 4, 5, 6

local UNCHANGED, STORE, PUBLISH, PUBLISH_NOW = 0, 1, 2, 3
local MAX_TOTAL, MAX_SKEW = 4e15, 2000

