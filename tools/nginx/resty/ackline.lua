-- Sends through the producers of ngx_http_ackline_module. See the manual's nginx-lua.md.

local base = require "resty.core.base"
local ffi = require "ffi"
local semaphore = require "ngx.semaphore"

base.allows_subsystem("http")

-- As in the module's lua.c.
local FFI_VERSION = 1
ffi.cdef [[
    typedef struct { const char *data; size_t size; } ngx_http_ackline_bytes;
    typedef struct { ngx_http_ackline_bytes name, value; } ngx_http_ackline_header;
    typedef struct {
        const char *producer;
        ngx_http_ackline_bytes topic, key, id, body;
        const ngx_http_ackline_header *headers;
        uint32_t header_count, ack, timeout_ms;

        uint32_t status;
        const char *outcome, *cause;
        int64_t partition, offset;
        uint32_t retry_after_seconds;
        bool has_offset;
        char new_id[37];

        void *post, *semaphore, *send;
    } ngx_http_ackline_call;

    int ngx_http_ackline_ffi_version(void);
    bool ngx_http_ackline_ffi_has_producer(const char *name);
    void ngx_http_ackline_ffi_send(void *request, ngx_http_ackline_call *call);
    void ngx_http_ackline_ffi_abandon(ngx_http_ackline_call *call);
]]
local C = ffi.C

if select(2, pcall(function() return C.ngx_http_ackline_ffi_version() end)) ~= FFI_VERSION then
    error("resty.ackline needs the ngx_http_ackline_module of its own release: see load_module")
end

local ACKS = {accepted = 1, confirmed = 2, durable = 3}
local FIELDS = {topic = true, key = true, id = true, body = true, headers = true, timeout = true,
                ack = true}
local MAX_HEADERS = 128
local MAX_TIMEOUT_MS = 86400000
local MAX_IDLE_WAITERS = 1024
local WAIT_SECONDS = 86400 -- a semaphore must have a timeout; the answer ends the wait

local headers = ffi.new("ngx_http_ackline_header[?]", MAX_HEADERS)
-- The strings that a call points into, safe from the collector. Only C reads them.
local anchors = {} -- luacheck: ignore 241
local idle, idle_count = {}, 0

-- A waiter whose request is aborted is never released, and goes to the collector. Its finalizer
-- holds the semaphore, which the module may post until the call has been abandoned.
local function acquire_waiter()
    if idle_count > 0 then
        local waiter = idle[idle_count]
        idle[idle_count], idle_count = nil, idle_count - 1
        return waiter
    end
    local answered = assert(semaphore.new())
    local call = ffi.gc(ffi.new("ngx_http_ackline_call"), function(collected)
        C.ngx_http_ackline_ffi_abandon(collected)
        return answered
    end)
    call.headers = headers
    call.post = ffi.cast("void *", C.ngx_http_lua_ffi_sema_post)
    call.semaphore = answered.sem
    return {call = call, answered = answered}
end

local function release_waiter(waiter)
    if idle_count < MAX_IDLE_WAITERS then
        idle_count = idle_count + 1
        idle[idle_count] = waiter
    end
end

-- tostring would round a number of more than 14 digits, and so merge keys and ids.
local function text_of(value)
    local kind = type(value)
    if kind == "string" then
        return value
    elseif kind == "number" and value % 1 == 0 then
        return string.format("%.0f", value)
    elseif kind == "number" then
        local short = tostring(value)
        return tonumber(short) == value and short or string.format("%.17g", value)
    elseif kind == "boolean" then
        return tostring(value)
    end
end

-- False if the value is neither nil nor text.
local function set_bytes(bytes, anchor, value)
    local text = text_of(value)
    anchors[anchor] = text or false
    bytes.data, bytes.size = text, text and #text or 0
    return text ~= nil or value == nil
end

local function set_field(bytes, anchor, value)
    return type(value) ~= "boolean" and set_bytes(bytes, anchor, value)
end

-- These two return what is wrong, or nothing.

local function set_headers(call, given)
    local count = 0
    for name, value in pairs(given) do
        if count == MAX_HEADERS then
            break -- which is more than the module takes
        end
        if type(name) ~= "string" or not set_bytes(headers[count].value, 5 + 2 * count, value) then
            return "headers must map names to strings, numbers or booleans"
        end
        set_bytes(headers[count].name, 6 + 2 * count, name)
        count = count + 1
    end
    call.header_count = count
end

local function set_message(call, message)
    if type(message) ~= "table" then
        return "the message must be a table"
    end
    for name in pairs(message) do
        if not FIELDS[name] then
            return "a message has no field " .. tostring(name)
        end
    end
    -- ngx.req.get_body_data() is nil for a spooled body, which must not go out as an empty one.
    if type(message.body) ~= "string" then
        return "body must be a string"
    end
    set_bytes(call.body, 1, message.body)
    if not (set_field(call.topic, 2, message.topic) and set_field(call.key, 3, message.key)
            and set_field(call.id, 4, message.id)) then
        return "topic, key and id must be strings or numbers"
    end

    local ack, timeout = ACKS[message.ack or "confirmed"], message.timeout
    if not ack then
        return "ack must be accepted, confirmed or durable"
    end
    if timeout ~= nil and not (type(timeout) == "number" and timeout % 1 == 0 and timeout >= 1
                               and timeout <= MAX_TIMEOUT_MS) then
        return "timeout must be whole milliseconds, from 1 to a day"
    end
    call.ack, call.timeout_ms, call.header_count = ack, timeout or 0, 0

    if type(message.headers) == "table" then
        return set_headers(call, message.headers)
    end
    return message.headers ~= nil and "headers must be a table" or nil
end

local function phase_fault(waiter)
    if waiter.call.ack ~= ACKS.accepted and select(2, waiter.answered:wait(0)) ~= "timeout" then
        return "the " .. ngx.get_phase() .. ' phase cannot wait, so it needs ack = "accepted"'
    end
end

local function read_answer(call, id)
    if call.cause ~= nil then
        local retry_after = call.retry_after_seconds
        return nil, ffi.string(call.outcome) .. ": " .. ffi.string(call.cause), call.status,
               retry_after > 0 and retry_after or nil
    end
    return {
        outcome = ffi.string(call.outcome),
        id = id,
        partition = call.has_offset and tonumber(call.partition) or nil,
        offset = call.has_offset and tonumber(call.offset) or nil,
    }
end

-- Callers in phases such as log_by_lua seldom look at the result, so a mistake is logged too.
local function refuse(fault)
    ngx.log(ngx.WARN, "ackline: refused a send: ", fault)
    return nil, "refused: " .. fault, ngx.HTTP_INTERNAL_SERVER_ERROR
end

local Producer = {}
Producer.__index = Producer

--- Returns {outcome, id, partition, offset}; or nil, "OUTCOME: CAUSE", an HTTP status, and for a
-- 503 the seconds after which to retry.
function Producer:send(message)
    local request = base.get_request()
    if not request then
        return refuse("the init phase has no producers")
    end
    local waiter = acquire_waiter()
    local call = waiter.call
    local fault = set_message(call, message) or phase_fault(waiter)
    if fault then
        release_waiter(waiter)
        return refuse(fault)
    end

    call.producer = self.name
    C.ngx_http_ackline_ffi_send(request, call)
    local id = ffi.string(call.id.data, call.id.size) -- before another send replaces the anchors
    if call.status == 0 then
        repeat until waiter.answered:wait(WAIT_SECONDS)
    end
    release_waiter(waiter)
    return read_answer(call, id)
end

local ackline = {}

--- The ackline_producer with this name, or nil and why. init_by_lua cannot check the name yet.
function ackline.producer(name)
    if type(name) ~= "string" or name:find("\0", 1, true)
            or (base.get_request() and not C.ngx_http_ackline_ffi_has_producer(name)) then
        return nil, "no ackline_producer has this name"
    end
    return setmetatable({name = name}, Producer)
end

return ackline
