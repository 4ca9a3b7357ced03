-- For wrk, with one thread. Each body is a new number; "STATUS NUMBER" is printed for each answer.
local count = 0

io.stdout:setvbuf("line")

function request()
    count = count + 1
    return wrk.format("POST", wrk.path .. "?number=" .. count, nil, tostring(count))
end

function response(status, headers)
    print(status .. " " .. tostring(headers["X-Number"]))
end

-- Slow enough for the mock cluster, which keeps only the newest records.
function delay()
    return 10
end
