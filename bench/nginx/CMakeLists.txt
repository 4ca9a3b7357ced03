if(NOT TARGET ackline-nginx)
  return()
endif()

ackline_add_nginx_module(bench-nginx-peer ngx_http_read_body_module read_body.c)
ackline_add_bench(nginx SOURCES nginx.c DEPENDS ackline-nginx bench-nginx-peer
                  LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/with-nginx $<TARGET_FILE:ackline-nginx>
                           $<TARGET_FILE:bench-nginx-peer>)
