-- When the cell's period ends, and its horizon.
local function period_ends()
  local period = capacity <= limit and window or window * ceil(capacity / limit)
  local ends = time - time % period + period
  return ends, (meter == FIXED or meter == CALENDAR) and ends or ends + period
end

-- Until when rights that are spent or lent by now can count.
local function commitments_end()
  local _, horizon = period_ends()
  return #loans > 0 and max(horizon, (read(LOAN, loans, #loans - LOAN_BYTES + 1))) or horizon
end

local function raise_deal(dealt, dealt_share, ends)
  deal_until = max(deal_until, ends)
  if dealt > deal then
    deal, deal_share = dealt, dealt_share
  end
end

local function rights_expire(to)
  while #loans > 0 and read(LOAN, loans) <= to do
    loans = slice(loans, LOAN_BYTES + 1)
  end
  if deal_until <= to then
    deal, deal_share, deal_until = 0, 0, 0
  end
end

-- Both `allowance` and `held_time` of from..to.
local function walk(from, to)
  local next_loan, loan_end, net, lowest, held_time = 1, 0, 0, capacity, 0
  while from < to do
    while loan_end <= from do
      if next_loan <= #loans then
        loan_end, net, next_loan = read(LOAN, loans, next_loan)
      else
        loan_end, net = to, 0
      end
    end
    local stop, held, whole = loan_end < to and loan_end or to, share + net, capacity
    if from < deal_until and deal > capacity then
      stop, held, whole = min(stop, deal_until), deal_share + net, deal
    end
    if held - (whole - capacity) < lowest then
      lowest = held - (whole - capacity)
    end
    if held >= whole then
      held_time = held_time + (stop - from)
    elseif held > 0 then
      held_time = held_time + (stop - from) * (held / whole) * 0.999999999999
    end
    from = stop
  end
  return lowest, held_time
end

