file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../ring/*.c base/*.c telemetry/*.c breaker/*.c
     dispatch/*.c outbox/writer/*.c outbox/relay/*.c ../producers/memory/*.c)
file(GLOB outbox_sources CONFIGURE_DEPENDS outbox/*.c)
ackline_add_library(ackline SOURCES ${sources} ${outbox_sources}
                    REQUIRES ck>=0.7 liburcu-bp libutf8proc libxxhash
                    DESCRIPTION "${PROJECT_DESCRIPTION}")
set_source_files_properties(base/names.c PROPERTIES
                            COMPILE_DEFINITIONS AKL_VERSION="${PROJECT_VERSION}")
