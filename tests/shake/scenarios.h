#ifndef ACKLINE_TESTS_SHAKE_SCENARIOS_H
#define ACKLINE_TESTS_SHAKE_SCENARIOS_H

typedef struct shake_scenario {
    const char *name;
    void (*run)(void);
} shake_scenario;

/* Ends with a NULL name. */
extern const shake_scenario shake_scenarios[];

#endif
