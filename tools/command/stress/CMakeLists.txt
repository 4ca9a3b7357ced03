target_sources(ackline-command-objects PRIVATE
               audit.c circuits.c rehearsal.c report.c round.c stress.c timeline.c)
