/* The fixed texts of the version and the enums. */
#include <ackline/health.h>
#include <ackline/message.h>

#define TEXT_OF(name, text) text,
#define LOOK_UP(texts, value, otherwise)                                                           \
    ((size_t)(value) < sizeof(texts) / sizeof((texts)[0]) ? (texts)[value] : (otherwise))

const char *ackline_version(void)
{
    return AKL_VERSION;
}

const char *ackline_status_text(ackline_status status)
{
    static const char *const texts[] = {ACKLINE_STATUS_TABLE(TEXT_OF)};
    return LOOK_UP(texts, status, "unknown status");
}

const char *ackline_outcome_text(ackline_outcome outcome)
{
    static const char *const texts[] = {"invalid", "acked", "failed", "unknown"};
    return LOOK_UP(texts, outcome, "invalid");
}

const char *ackline_cause_text(ackline_cause cause)
{
    static const char *const texts[] = {ACKLINE_CAUSE_TABLE(TEXT_OF)};
    return LOOK_UP(texts, cause, "invalid");
}

const char *ackline_health_text(ackline_health_state state)
{
    static const char *const texts[] = {"invalid", "connecting", "ready", "blocked", "down"};
    return LOOK_UP(texts, state, "invalid");
}
