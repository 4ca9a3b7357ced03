#include "pairs.h"

#include <ackline/extension.h>
#include <curl/curl.h>
#include <string.h>

char *akl_otlp_trim(char *text)
{
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    for (size_t size = strlen(text); size && strchr(space, text[size - 1]); size--)
        text[size - 1] = '\0';
    return text;
}

static size_t position_of(const akl_otlp_pairs *pairs, const char *name)
{
    size_t i = 0;
    while (i < pairs->count && strcmp(pairs->items[i].name, name) != 0)
        i++;
    return i;
}

const char *akl_otlp_pairs_find(const akl_otlp_pairs *pairs, const char *name)
{
    size_t position = position_of(pairs, name);
    return position < pairs->count ? pairs->items[position].value : NULL;
}

static ackline_status decode_in_place(const char *what, size_t entry, char *text)
{
    int size = 0;
    char *decoded = curl_easy_unescape(NULL, text, 0, &size);
    if (!decoded)
        return ackline_set_error(ACKLINE_NO_MEMORY, "%s: out of memory", what);
    memcpy(text, decoded, (size_t)size + 1);
    curl_free(decoded);
    if (strlen(text) != (size_t)size)
        return ackline_set_error(ACKLINE_INVALID, "%s: entry %zu holds %%00", what, entry);
    return ACKLINE_OK;
}

static ackline_status add(akl_otlp_pairs *pairs, const char *what, size_t entry, char *text)
{
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return ackline_set_error(ACKLINE_INVALID, "%s: entry %zu is not name=value", what, entry);
    *equals = '\0';
    char *name = akl_otlp_trim(text);
    char *value = akl_otlp_trim(equals + 1);

    ackline_status status = decode_in_place(what, entry, name);
    if (status == ACKLINE_OK)
        status = decode_in_place(what, entry, value);
    if (status != ACKLINE_OK)
        return status;

    size_t position = position_of(pairs, name);
    if (position == AKL_OTLP_MAX_PAIRS)
        return ackline_set_error(ACKLINE_INVALID, "%s: more than %d entries", what,
                                 AKL_OTLP_MAX_PAIRS);
    pairs->items[position].name = name;
    pairs->items[position].value = value;
    pairs->count += position == pairs->count;
    return ACKLINE_OK;
}

ackline_status akl_otlp_pairs_parse(const char *what, const char *list, akl_otlp_pairs *out)
{
    out->count = 0;
    if (!list)
        return ACKLINE_OK;
    if (!memccpy(out->text, list, '\0', sizeof out->text))
        return ackline_set_error(ACKLINE_INVALID, "%s: longer than %d bytes", what,
                                 AKL_OTLP_MAX_LIST_BYTES);

    ackline_status status = ACKLINE_OK;
    char *rest = out->text;
    for (size_t entry = 1; rest && status == ACKLINE_OK; entry++) {
        char *text = akl_otlp_trim(strsep(&rest, ","));
        if (*text)
            status = add(out, what, entry, text);
    }
    return status;
}
