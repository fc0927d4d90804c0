-- These files, in order, are one script. It is the twin of weir-core's `cell` module, which has the
-- reasons; functions have the same names in both. Numbers are doubles, exact below 2^53.

local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local call, read, write = redis.call, struct.unpack, struct.pack

local now, incarnation, recovered

-- The open cell. One is open at a time, which spares a table for each.
-- `previous` holds a bucket's `drained`, and `owner` is the incarnation that `own` belongs to.
local kind, meter, window, slot, limit, capacity, time, current, previous, owner, own, own_previous
-- Its groups of fields: tables, or false.
local log, merged, rights, savings
-- Whether it is new, or its terms, slot or ledger have changed. A window's expiry depends on nothing
-- else, and Redis stores a value sooner if it may keep the expiry that it has.
local renewed

-- For each of the call's cells: its bytes or ABSENT, what must happen to it, and any new expiry.
local cells, changes, expiries
