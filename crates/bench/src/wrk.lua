-- Has wrk send ready-made requests in turn, and print its figures as one line of JSON.
-- The argument is a file of whole HTTP requests with a NUL between them.
-- There is no `response`: with one, wrk would slow down for each header that a server sends.

-- luacheck: globals init request done, read globals io os print

local requests, count, place = {}, 0, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for text in file:read("*a"):gmatch("%Z+") do
    count = count + 1
    requests[count] = text
  end
  file:close()
  -- A turn may be too short to reach every key, and the next should not repeat the same ones.
  math.randomseed(os.time())
  place = math.random(count)
end

function request()
  place = place % count + 1
  return requests[place]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"calls": %d, "micros": %d, "p50_micros": %d, "p99_micros": %d, "not_ok": %d, "lost": %d}',
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.status, errors.connect + errors.read + errors.write + errors.timeout
  ))
end
