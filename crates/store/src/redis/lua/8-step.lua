-- When Redis's clock is stepped forward, Redis drops the keys that it takes to have expired, and the
-- rest would age at once. So a cell that is at least half spent gets MAX_STEP more to live, and is
-- listed with its true expiry, at which `release` deletes it. The caller's steady clock shows a step,
-- and `carry` takes the cells over it. The memory store has a steady clock, and needs neither.
-- `drift.rs` gives the script MIN_STEP and MAX_STEP.

-- Moves the open cell on by a step without ageing it: a window by whole windows, so that one longer
-- than the step still ends when the clock says.
local function carry(step)
  if meter ~= BUCKET and not records then
    step = floor((step + min(window / 2, MAX_SKEW)) / window) * window
  end
  if floor((time + step) / slot) ~= floor(time / slot) then
    turn_own(0)
  end
  if records then
    log_rewind(-step)
  end
  time, renewed = time + step, true
end

local function carry_all(from, step)
  for place = 1, #cells do
    if cells[place] ~= ABSENT then
      open(cells[place], nil)
      if time <= from + MAX_SKEW then
        carry(step)
        close(place, STORE, 0)
      end
    end
  end
end

