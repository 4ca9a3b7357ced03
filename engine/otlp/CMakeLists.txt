find_program(ACKLINE_PROTOC_C protoc-c REQUIRED)
set(messages ${CMAKE_CURRENT_BINARY_DIR}/otlp.pb-c)
add_custom_command(OUTPUT ${messages}.c ${messages}.h
                   COMMAND ${ACKLINE_PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}
                           --c_out=${CMAKE_CURRENT_BINARY_DIR} otlp.proto
                   DEPENDS otlp.proto VERBATIM)
set_source_files_properties(${messages}.c PROPERTIES COMPILE_OPTIONS -w)

ackline_add_library(otlp
                    SOURCES collector.c exporter.c pairs.c queue.c request.c settings.c span.c
                            worker.c ${messages}.c
                    REQUIRES libcurl>=7.80 libprotobuf-c libutf8proc
                    DESCRIPTION "Ackline's exporter of OpenTelemetry traces")
target_include_directories(ackline-otlp-objects SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
