#include "exposition.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *keep(const char *text, size_t size)
{
    static char kept[4 << 20];
    static size_t used;
    cr_assert_lt(used + size, sizeof kept);
    char *copy = memcpy(kept + used, text, size);
    used += size + 1;
    return copy;
}

ackline_status keep_text(ackline_bytes text, void *user)
{
    cr_assert_null(memchr(text.data, '\0', text.size));
    *(const char **)user = keep(text.data, text.size);
    return ACKLINE_OK;
}

const char *rendered(ackline_engine *engine, uint64_t store_wait_ns)
{
    const char *text = "";
    ASSERT_OK(ackline_metrics_render(engine, store_wait_ns, keep_text, &text));
    return text;
}

size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

const char *value_of(const char *text, const char *series)
{
    char start[4096];
    snprintf(start, sizeof start, "\nackline_%s ", series);
    cr_assert_leq(occurrences(text, start), 1, "%s is repeated", series);
    const char *line = strstr(text, start);
    if (!line)
        return "absent";
    const char *value = line + strlen(start);
    return keep(value, strcspn(value, "\n"));
}

void assert_promtool_accepts(const char *text)
{
    FILE *input = tmpfile();
    REQUIRE(input && fputs(text, input) >= 0 && fseek(input, 0, SEEK_SET) == 0);

    char *arguments[] = {PROMTOOL, "check", "metrics", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    pid_t child = 0;
    int status = -1;
    REQUIRE(posix_spawn(&child, PROMTOOL, &actions, NULL, arguments, environ) == 0);
    REQUIRE(waitpid(child, &status, 0) == child);
    posix_spawn_file_actions_destroy(&actions);
    fclose(input);
    cr_assert_eq(status, 0, "promtool refused:\n%s", text);
}
