/* Ackline as a pipeline, through ackline.hpp, with a completion for each message. */
#ifndef BENCH_CPP_COMPLETIONS_H
#define BENCH_CPP_COMPLETIONS_H

#include "bench/pipelines/pipeline.h"

#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

/** For single sends. */
pipeline *completions_open(const pipeline_setup *setup);

/** The gateway job's producer, as the C pipeline has it. */
ackline_status completions_create_broker(ackline_engine *engine,
                                         const ackline_producer_options *options,
                                         ackline_producer **out);

ACKLINE_END_DECLS

#endif
