target_sources(ackline-objects PRIVATE rules.c memory/leases.c memory/operating.c memory/store.c
               memory/sweeping.c memory/table.c memory/tree.c)
