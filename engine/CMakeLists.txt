file(GLOB sources CONFIGURE_DEPENDS ../ring/*.c base/*.c breaker/*.c dispatch/*.c metrics/*.c
     observation/*.c outbox/*.c outbox/writer/*.c outbox/relay/*.c ../producers/memory/*.c)
ackline_add_library(ackline SOURCES ${sources} REQUIRES liburcu-bp libutf8proc libxxhash
                    DESCRIPTION "${PROJECT_DESCRIPTION}")
set_source_files_properties(base/names.c PROPERTIES
                            COMPILE_DEFINITIONS AKL_VERSION="${PROJECT_VERSION}")
