# One Debian package for each install component. tools/package runs CPack, and adds what depends on
# the machine. The files installed here are EXCLUDE_FROM_ALL, so only the packages have them.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_ENABLE_COMPONENT_DEPENDS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libackline${PROJECT_VERSION_MAJOR})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The shared libraries.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libackline-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The headers, archives, and pkg-config and CMake files.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SHLIBDEPS OFF)
set(CPACK_COMPONENT_DEVELOPMENT_DEPENDS Runtime)

if(TARGET ackline-command)
  set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME ackline)
  set(CPACK_DEBIAN_COMMAND_PACKAGE_SECTION net)
  set(CPACK_DEBIAN_COMMAND_DESCRIPTION "The ackline command, and a systemd unit for its relay.")
  install(FILES ackline-relay.service DESTINATION lib/systemd/system
          COMPONENT Command EXCLUDE_FROM_ALL)
endif()

set(abi_file ${ACKLINE_NGINX_SOURCE}/debian/libnginx-mod.abisubstvars)
if(TARGET ackline-nginx AND EXISTS ${abi_file})
  file(STRINGS ${abi_file} abi REGEX "^nginx:abi=")
  string(REPLACE "nginx:abi=" "" CPACK_DEBIAN_NGINX_PACKAGE_DEPENDS "${abi}")
  set(CPACK_DEBIAN_NGINX_PACKAGE_NAME libnginx-mod-http-ackline)
  set(CPACK_DEBIAN_NGINX_PACKAGE_SECTION httpd)
  set(CPACK_DEBIAN_NGINX_PACKAGE_SUGGESTS libnginx-mod-http-lua)
  set(CPACK_DEBIAN_NGINX_DESCRIPTION "The nginx module, and resty.ackline for Lua.")
  set(CPACK_DEBIAN_NGINX_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/nginx/postinst
                                               ${CMAKE_CURRENT_SOURCE_DIR}/nginx/postrm)
  install(FILES nginx/mod-http-ackline.conf DESTINATION share/nginx/modules-available
          COMPONENT Nginx EXCLUDE_FROM_ALL)
endif()

include(CPack)
