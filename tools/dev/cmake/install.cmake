# What `cmake --install` lays down. Nothing in it names the prefix, so the tree can be moved.

if(NOT ACKLINE_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)

# The others are Runtime, and Command and Nginx, which their folders set. Each is a Debian package.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME Development)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${bin_to_lib})

install(DIRECTORY engine/include/ackline TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ackline)
write_basic_package_version_file(ackline-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ackline-targets NAMESPACE ackline:: DESTINATION ${package_folder})
install(FILES tools/dev/cmake/ackline-config.cmake ${PROJECT_BINARY_DIR}/ackline-config-version.cmake
        DESTINATION ${package_folder})

# For ackline_add_library.
function(ackline_install_library name library description modules uses)
  set_target_properties(${library}-shared PROPERTIES EXPORT_NAME ${name})
  set_target_properties(${library}-static PROPERTIES EXPORT_NAME ${name}_static)
  install(TARGETS ${library}-shared ${library}-static EXPORT ackline-targets
          LIBRARY COMPONENT Runtime NAMELINK_COMPONENT Development
          ARCHIVE COMPONENT Development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  if(NOT description)
    set(description "${PROJECT_DESCRIPTION}")
  endif()
  set(core "")
  if(NOT name STREQUAL "ackline")
    set(core "ackline = ${PROJECT_VERSION}")
  endif()
  # Named outright, with what they need, so that one recipe links any of our archives.
  foreach(used IN LISTS uses)
    string(PREPEND core "ackline-${used} = ${PROJECT_VERSION}, ")
    get_target_property(needs ackline-${used}-static ACKLINE_MODULES)
    list(APPEND modules ${needs})
  endforeach()
  list(REMOVE_DUPLICATES modules)
  set_target_properties(${library}-static PROPERTIES ACKLINE_MODULES "${modules}")
  # CMake writes "module>=1.0"; a .pc file needs the spaces.
  list(TRANSFORM modules REPLACE "[<>=]+" " \\0 ")
  list(JOIN modules ", " modules)
  file(RELATIVE_PATH lib_to_include
       ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

  set(file ${PROJECT_BINARY_DIR}/pkgconfig/${library}.pc)
  configure_file(${PROJECT_SOURCE_DIR}/tools/dev/cmake/library.pc.in ${file} @ONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
