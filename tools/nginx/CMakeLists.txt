set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Nginx)

# nginx's headers include two that its configure script writes.
set(configured ${CMAKE_CURRENT_BINARY_DIR}/configured)
add_custom_command(OUTPUT ${configured}/objs/ngx_auto_config.h
                   COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/configure-headers ${ACKLINE_NGINX_SOURCE}
                           ${configured} ${CMAKE_C_COMPILER}
                   DEPENDS configure-headers ${ACKLINE_NGINX_SOURCE}/conf_flags
                           ${ACKLINE_NGINX_SOURCE}/src/core/nginx.h
                   COMMENT "Configuring nginx's headers" VERBATIM)
add_custom_target(nginx-configured DEPENDS ${configured}/objs/ngx_auto_config.h)

# ackline_add_nginx_module(TARGET FILE-NAME source...)
function(ackline_add_nginx_module target name)
  set(folders core event event/modules event/quic os/unix http http/modules http/v2 http/v3)
  list(TRANSFORM folders PREPEND ${ACKLINE_NGINX_SOURCE}/src/)
  add_library(${target} MODULE ${ARGN})
  add_dependencies(${target} nginx-configured)
  target_include_directories(${target} SYSTEM PRIVATE ${folders}
                             ${PROJECT_BINARY_DIR}/tools/nginx/configured/objs)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
  ackline_strict_warnings(${target})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.c) # as in the file "config"
ackline_add_nginx_module(ackline-nginx ngx_http_ackline_module ${sources})
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
target_link_libraries(ackline-nginx PRIVATE ackline-url PkgConfig::utf8proc Threads::Threads)
if(TARGET ackline::otlp_static)
  target_compile_definitions(ackline-nginx PRIVATE ACKLINE_WITH_OTLP)
  target_link_libraries(ackline-nginx PRIVATE ackline::otlp_static)
endif()

# nginx makes a module's symbols global, and unloads it although fork handlers point into it.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(ackline-nginx PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(ackline-nginx PROPERTIES LINK_DEPENDS ${exports})

if(ACKLINE_INSTALL)
  install(TARGETS ackline-nginx DESTINATION lib/nginx/modules)
  install(FILES resty/ackline.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/lua/5.1/resty)
endif()
