-- For wrk. With no callback for each request, it does not slow the client.
wrk.method = "POST"
wrk.body = string.rep("x", 256)
wrk.headers["Content-Type"] = "application/json"

function done(summary, latency)
    local errors = summary.errors
    local faults = errors.connect + errors.read + errors.write + errors.status
    print(string.format("totals %d %d %d %d", summary.requests, faults, summary.duration,
                        latency:percentile(99)))
end
