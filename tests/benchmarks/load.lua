-- For wrk: sends each line of a file in turn, with "@" in its uid replaced by a serial number.
-- A uid begins with the right answer, so every response is checked.

local bodies, sent, threads = {}, 0, {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local headers = { ["Content-Type"] = "application/json" }
  for line in io.lines(args[1]) do
    local text = wrk.format("POST", nil, headers, (line:gsub('%-@"', '-@@@@@@@@@"', 1)))
    table.insert(bodies, { text:match("^(.-)@@@@@@@@@(.*)$") })
  end
end

function request()
  sent = sent + 1
  local body = bodies[sent % #bodies + 1]
  return body[1] .. string.format("%09d", sent) .. body[2]
end

local function has(body, text)
  return body:find(text, 1, true) ~= nil
end

function response(status, headers, body)
  local outcome = "deny"
  if has(body, '"allowed":true') then
    outcome = has(body, '"patch":"') and "patch" or "allow"
  end
  local right = has(body, '"uid":"' .. outcome .. "-")
  if status ~= 200 or not right then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  io.write(string.format("\n%d %d %d %d\n", summary.requests, summary.duration, latency:percentile(99), failed))
end
