-- Sends each tenant's events to its own topics. While Kafka is slow or down, they go to the outbox.

local events = assert(require("resty.ackline").producer("events"))

local TENANTS = {["acme-demo-key"] = "acme", ["globex-demo-key"] = "globex"}

local function fail(status, text, retry_after)
    ngx.status = status
    ngx.header["Retry-After"] = retry_after
    ngx.say(text)
end

local function serve()
    local tenant = TENANTS[ngx.var.http_x_api_key]
    if not tenant then
        return fail(ngx.HTTP_UNAUTHORIZED, "unknown API key")
    end
    ngx.var.tenant = tenant

    ngx.req.read_body()
    local message = {
        topic = tenant .. "." .. ngx.var.stream,
        key = ngx.var.arg_key,
        -- Both attempts carry one id, so a consumer can drop the second copy of an `unknown`.
        id = tenant .. ":" .. (ngx.var.http_idempotency_key or ngx.var.request_id),
        headers = {tenant = tenant, ["content-type"] = ngx.var.content_type},
        body = ngx.req.get_body_data(),
        timeout = 500,
    }
    if not message.body then
        return fail(ngx.HTTP_BAD_REQUEST, "the body is empty")
    end

    local result, err, status, retry_after = events:send(message)
    if status == ngx.HTTP_BAD_GATEWAY or status == ngx.HTTP_SERVICE_UNAVAILABLE then
        message.ack = "durable"
        result, err, status, retry_after = events:send(message)
    end
    if not result then
        return fail(status, err, retry_after)
    end

    ngx.status = result.outcome == "acked" and ngx.HTTP_OK or ngx.HTTP_ACCEPTED
    ngx.header["X-Outcome"] = result.outcome
    ngx.header["X-Offset"] = result.offset
    ngx.say(result.id)
end

return {serve = serve}
