/*
 * Ackline for C++20: owning handles, a completion for each message, and an awaitable.
 *
 * Set-up throws ackline::error, and sending never throws. Options and messages are the C structs,
 * and get() gives the C handle for every call that is not repeated here.
 */
#ifndef ACKLINE_ACKLINE_HPP
#define ACKLINE_ACKLINE_HPP

#include <ackline/ackline.h>
#include <ackline/extension.h>
#include <ackline/url.h>

#include <atomic>
#include <chrono>
#include <coroutine>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ackline
{

class error : public std::runtime_error
{
  public:
    error(ackline_status status, const char *text) : std::runtime_error(text), status_(status)
    {
    }
    ackline_status status() const noexcept
    {
        return status_;
    }

  private:
    ackline_status status_;
};

/** Throw what a set-up call of the C interface answered, unless it is ACKLINE_OK. */
inline void check(ackline_status status)
{
    if (status != ACKLINE_OK)
        throw error(status, ackline_last_error());
}

constexpr ackline_bytes bytes(std::string_view text) noexcept
{
    return {text.data(), text.size()};
}

inline std::string_view view(ackline_bytes borrowed) noexcept
{
    return {static_cast<const char *>(borrowed.data), borrowed.size};
}

/**
 * For a timeout. One too long to count is ACKLINE_FOREVER. One that has run out is a nanosecond,
 * because zero would mean no deadline, or the default.
 */
constexpr uint64_t ns(std::chrono::duration<long double, std::nano> duration) noexcept
{
    const long double count = duration.count();
    return count >= 0x1p63L ? ACKLINE_FOREVER : count >= 1 ? static_cast<uint64_t>(count) : 1;
}

/**
 * Hears what became of a message. Derive your request from it, so that a send allocates nothing.
 * It must stay where it is until on_confirm begins, and on_confirm may destroy it.
 */
class completion
{
  public:
    completion() = default;
    completion(const completion &) = delete;
    completion &operator=(const completion &) = delete;

    /** Runs where the C on_confirm would. An exception that leaves it is caught and logged. */
    virtual void on_confirm(const ackline_confirmation &confirmation) = 0;

  protected:
    ~completion() = default;
};

/** A completion that calls a function: `ackline::callback done{[](auto &confirmation) {}};` */
template <class Function> class callback final : public completion
{
  public:
    explicit callback(Function function) : function_(std::move(function))
    {
    }
    void on_confirm(const ackline_confirmation &confirmation) override
    {
        function_(confirmation);
    }

  private:
    Function function_;
};

/** A refusal or a confirmation, as a value. A refused message has the outcome ACKLINE_FAILED. */
struct result {
    ackline_status status = ACKLINE_OK; /* what the send answered */
    ackline_outcome outcome = ACKLINE_FAILED;
    ackline_cause cause = ACKLINE_CAUSE_NONE;
    uint32_t flags = 0;
    int64_t transport_code = 0, partition = 0, offset = 0;
    char reason[256] = "";

    explicit operator bool() const noexcept
    {
        return outcome == ACKLINE_ACKED;
    }
};

namespace detail
{

inline ackline_status send(ackline_producer *to, ackline_message &message,
                           completion *done) noexcept
{
    message.token = reinterpret_cast<uintptr_t>(done);
    return ackline_send(to, &message);
}

/* A token is a completion's address, or zero for none, as in an outbox's confirmations. */
inline void complete(const ackline_confirmation *confirmation, void *engine) noexcept
{
    const auto log = [engine](const char *what) {
        ackline_engine_log(static_cast<ackline_engine *>(engine), ACKLINE_LOG_ERROR,
                           "a completion threw: %s", what);
    };
    try {
        if (const auto address = static_cast<uintptr_t>(confirmation->token))
            reinterpret_cast<completion *>(address)->on_confirm(*confirmation);
    } catch (const std::exception &thrown) {
        log(thrown.what());
    } catch (...) {
        log("not a std::exception");
    }
}

/* Owns a C handle, and shares in the one that it was made on, which so outlives it. */
template <class Handle> class owner
{
  public:
    owner(owner &&) noexcept = default;
    owner &operator=(owner &&) noexcept = default;

    /** NULL once moved from. */
    Handle *get() const noexcept
    {
        return handle_.get();
    }

  protected:
    owner() = default;
    ~owner() = default;

    void adopt(Handle *handle, void (*destroy)(Handle *))
    {
        handle_.reset(handle, destroy);
    }
    template <class Parent>
    void adopt(Handle *handle, void (*destroy)(Handle *), const owner<Parent> &parent)
    {
        handle_.reset(handle, [destroy, kept = parent.handle_](Handle *owned) { destroy(owned); });
    }

  private:
    template <class> friend class owner;
    std::shared_ptr<Handle> handle_;
};

} // namespace detail

/**
 * The coroutine goes on inside the confirmation, under a callback's rules, or at once if the send
 * is refused or already confirmed. It must not be destroyed while it waits.
 */
class [[nodiscard]] send_awaitable final : private completion
{
  public:
    send_awaitable(ackline_producer *to, const ackline_message &message) noexcept
        : to_(to), message_(message)
    {
    }
    /** Only before it is awaited. Some task types take their awaitables by value. */
    send_awaitable(send_awaitable &&other) noexcept : send_awaitable(other.to_, other.message_)
    {
    }
    bool await_ready() const noexcept
    {
        return false;
    }
    bool await_suspend(std::coroutine_handle<> waiting) noexcept
    {
        waiting_ = waiting;
        const ackline_status status = detail::send(to_, message_, this);
        if (status == ACKLINE_OK)
            return !is_second();
        result_.status = status;
        const bool has_text = status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE;
        set_reason(has_text ? ackline_last_error() : ackline_status_text(status));
        return false;
    }
    result await_resume() const noexcept
    {
        return result_;
    }

  private:
    void on_confirm(const ackline_confirmation &confirmation) override
    {
        result_.outcome = confirmation.outcome;
        result_.cause = confirmation.cause;
        result_.flags = confirmation.flags;
        result_.transport_code = confirmation.transport_code;
        result_.partition = confirmation.partition;
        result_.offset = confirmation.offset;
        set_reason(confirmation.reason);
        if (is_second())
            waiting_.resume();
    }
    /* Of the send's return and the confirmation, the second goes on, so inline sends never nest.
     * [awaited] acq_rel, with itself: the second sees the first's frame and result. */
    bool is_second() noexcept
    {
        return has_first_.exchange(true, std::memory_order_acq_rel);
    }
    void set_reason(std::string_view text) noexcept
    {
        text.copy(result_.reason, sizeof result_.reason - 1);
    }

    ackline_producer *to_;
    ackline_message message_;
    std::coroutine_handle<> waiting_;
    std::atomic<bool> has_first_{false};
    result result_;
};

/*
 * The handles move and do not copy. A destructor is the C destroy, so it waits for what is owed,
 * and is not for callbacks. An engine lasts until all that was made on it is destroyed too.
 */

/** The callbacks in its options are C's, and must not throw. */
class engine : public detail::owner<ackline_engine>
{
  public:
    engine() : engine(ACKLINE_ENGINE_OPTIONS())
    {
    }
    explicit engine(const ackline_engine_options &options)
    {
        ackline_engine *made = nullptr;
        check(ackline_engine_create(&options, &made));
        adopt(made, ackline_engine_destroy);
    }

    /** Prometheus text, as ackline_metrics_render gives it. */
    std::string metrics(uint64_t store_wait_ns = 0) const
    {
        const auto keep = [](ackline_bytes text, void *out) noexcept {
            try {
                static_cast<std::string *>(out)->assign(view(text));
                return ACKLINE_OK;
            } catch (const std::exception &) {
                return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the metrics");
            }
        };
        std::string text;
        check(ackline_metrics_render(get(), store_wait_ns, keep, &text));
        return text;
    }
};

/** Its on_confirm, its user and its messages' tokens carry the completions, and are not yours. */
class producer : public detail::owner<ackline_producer>
{
  public:
    /** From a URL. Link ackline-url. */
    producer(const engine &parent, const char *url,
             const std::vector<ackline_property> &properties = {})
        : producer(parent, ACKLINE_PRODUCER_OPTIONS(), [&](auto *on, auto *options, auto **out) {
              return ackline_producer_open_with(on, url, options, properties.data(),
                                                properties.size(), out);
          })
    {
    }

    /** From a C function such as ackline_kafka_producer_create, and the arguments of its own. */
    template <class Create, class... Arguments>
    producer(const engine &parent, ackline_producer_options options, Create create,
             Arguments... arguments)
    {
        if (options.on_confirm || options.user)
            throw error(ACKLINE_INVALID, "give send a completion, in place of on_confirm and user");
        options.on_confirm = detail::complete;
        options.user = parent.get();
        ackline_producer *made = nullptr;
        check(create(parent.get(), &options, arguments..., &made));
        adopt(made, ackline_producer_destroy, parent);
    }

    /** As ackline_send. `done` runs once if and only if the answer is ACKLINE_OK. */
    [[nodiscard]] ackline_status send(ackline_message message, completion &done) const noexcept
    {
        return detail::send(get(), message, &done);
    }

    /** With no completion. A failure is still logged and counted. */
    [[nodiscard]] ackline_status send(ackline_message message) const noexcept
    {
        return detail::send(get(), message, nullptr);
    }

    /** `co_await` sends it, and gives a result. The message's bytes must last until then. */
    send_awaitable async_send(const ackline_message &message) const noexcept
    {
        return {get(), message};
    }
};

class store : public detail::owner<ackline_store>
{
  public:
    /** In memory. */
    explicit store(const engine &parent)
    {
        ackline_store *made = nullptr;
        check(ackline_memory_store_create(parent.get(), &made));
        adopt(made, ackline_store_destroy, parent);
    }

    /** From a URL. Link ackline-url. */
    store(const engine &parent, const char *url,
          const std::vector<ackline_property> &properties = {})
    {
        ackline_store *made = nullptr;
        check(ackline_store_open(parent.get(), url, properties.data(), properties.size(), &made));
        adopt(made, ackline_store_destroy, parent);
    }
};

/** Keeps its store, which must be of the same engine. Declare it after its producers. */
class outbox : public detail::owner<ackline_outbox>
{
  public:
    outbox(const engine &parent, const store &rows, const ackline_outbox_options *options = nullptr)
    {
        ackline_outbox *made = nullptr;
        check(ackline_outbox_create(parent.get(), rows.get(), options, &made));
        adopt(made, ackline_outbox_destroy, rows);
    }
};

} // namespace ackline

#endif
