# What the command and the nginx module share. It is linked into them, and never installed.
add_library(ackline-url STATIC EXCLUDE_FROM_ALL
            broker_properties.c number.c properties.c scheme_memory.c store_url.c url.c)
set_target_properties(ackline-url PROPERTIES
                      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(ackline-url PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(ackline-url PUBLIC ackline::ackline_static)
ackline_strict_warnings(ackline-url)

# Each broker library that is built adds scheme_<name>.c, and defines ACKLINE_WITH_<NAME>.
foreach(broker kafka rabbitmq)
  if(TARGET ackline::${broker}_static)
    string(TOUPPER ${broker} upper)
    target_sources(ackline-url PRIVATE scheme_${broker}.c)
    target_compile_definitions(ackline-url PRIVATE ACKLINE_WITH_${upper})
    target_link_libraries(ackline-url PRIVATE ackline::${broker}_static)
  endif()
endforeach()

foreach(store sqlite postgres)
  if(TARGET ackline::${store}_static)
    string(TOUPPER ${store} upper)
    target_compile_definitions(ackline-url PRIVATE ACKLINE_WITH_${upper})
    target_link_libraries(ackline-url PRIVATE ackline::${store}_static)
  endif()
endforeach()
