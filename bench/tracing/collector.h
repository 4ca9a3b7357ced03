/* An OTLP/HTTP endpoint on loopback, in this process, that reads each request and accepts it. */
#ifndef BENCH_TRACING_COLLECTOR_H
#define BENCH_TRACING_COLLECTOR_H

/** Returns its URL. */
const char *collector_start(void);
void collector_stop(void);

#endif
