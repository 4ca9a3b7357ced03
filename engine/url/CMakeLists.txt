set(sources broker_properties.c number.c properties.c resolve.c scheme_memory.c store_url.c url.c)
set(parts "")
foreach(part kafka rabbitmq sqlite postgres)
  if(TARGET ackline::${part})
    list(APPEND parts ${part})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/scheme_${part}.c)
      list(APPEND sources scheme_${part}.c)
    endif()
  endif()
endforeach()

ackline_add_library(url SOURCES ${sources} USES ${parts}
                    DESCRIPTION "Opens Ackline's producers and stores from URLs")

string(TOUPPER "${parts}" switches)
list(TRANSFORM switches PREPEND ACKLINE_WITH_)
target_compile_definitions(ackline-url-objects PRIVATE ${switches})

# For the command and the nginx module, which also call this folder's private functions.
add_library(ackline-url INTERFACE)
target_include_directories(ackline-url INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(ackline-url INTERFACE ackline::url_static)
