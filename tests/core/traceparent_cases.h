/* Values of `traceparent`, model-labelled from the grammar of W3C Trace Context. */
#ifndef ACKLINE_TESTS_CORE_TRACEPARENT_CASES_H
#define ACKLINE_TESTS_CORE_TRACEPARENT_CASES_H

typedef struct traceparent_case {
    const char *text, *why;
} traceparent_case;

static const traceparent_case valid_cases[] = {
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "version 00, sampled"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-00", "not sampled"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-03", "sampled and random-id bits"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-ff",
     "ff is legal as flags; clear unknown bits on output"},
    {"00-00000000000000000000000000000001-5c1fa9e03b7d6428-01", "smallest trace id"},
    {"00-80000000000000000000000000000000-5c1fa9e03b7d6428-01", "trace id with a zero low half"},
    {"00-ffffffffffffffffffffffffffffffff-ffffffffffffffff-01", "largest ids"},
    {"01-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01",
     "lowest future version, 55 characters"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01-9e41",
     "future version with one extra field"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01-Zq_7-~!-x",
     "extra fields are opaque and need not be hex"},
    {" 00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "OWS: leading space"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01\t", "OWS: trailing tab"},
};

static const traceparent_case invalid_cases[] = {
    {"", "empty"},
    {" \t", "whitespace only"},
    {"ff-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01-9e41",
     "version ff with an extra field"},
    {"0-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "version has one digit"},
    {"0g-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "version is not hex"},
    {"2B-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "version is uppercase"},
    {"7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "version missing"},
    {"00-00000000000000000000000000000000-5c1fa9e03b7d6428-01", "trace id all zero"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358a-5c1fa9e03b7d6428-01", "trace id has 33 digits"},
    {"00-7D3E91C4A85B20F6BE1049D7C2A6F358-5c1fa9e03b7d6428-01", "trace id is uppercase"},
    {"00-`d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01",
     "trace id holds the character before a"},
    {"00-0x3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01", "trace id has a 0x prefix"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f3\303\251-5c1fa9e03b7d6428-01",
     "non-ASCII bytes in trace id; 55 bytes long"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-0000000000000000-01", "parent id all zero"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428a-01", "parent id has 17 digits"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5C1FA9E03B7D6428-01", "parent id is uppercase"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-/c1fa9e03b7d6428-01",
     "parent id holds the character before 0"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f35-5c1fa9e03b7d6428a-01",
     "55 characters but second dash misplaced"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-011", "flags have three digits"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-0z", "flags are not hex"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428", "flags missing"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428- 1", "space inside flags"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358_5c1fa9e03b7d6428-01", "second delimiter wrong"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428_01", "third delimiter wrong"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01-9e41",
     "version 00 with an extra field"},
    {"00-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-01\r\n",
     "CR and LF are not optional whitespace"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-1",
     "future version under 55 characters"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358-5c1fa9e03b7d6428-019e41",
     "future version: no dash after flags"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358-0000000000000000-01-9e",
     "future version: zero parent id"},
    {"2b-7d3e91c4a85b20f6be1049d7c2a6f358ab-5c1fa9e03b7d6428-01",
     "future version: trace id widened"},
};

#endif
