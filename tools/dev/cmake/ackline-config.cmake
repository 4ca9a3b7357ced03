# Gives ackline::ackline, and ackline::kafka and so on for each library that was installed. Each
# has a twin that ends in _static. COMPONENTS names the libraries that must be there.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/ackline-targets.cmake)

foreach(ackline_component IN LISTS ackline_FIND_COMPONENTS)
  if(TARGET ackline::${ackline_component})
    set(ackline_${ackline_component}_FOUND TRUE)
  elseif(ackline_FIND_REQUIRED_${ackline_component})
    set(ackline_FOUND FALSE)
    set(ackline_NOT_FOUND_MESSAGE "This Ackline was built without ${ackline_component}.")
  endif()
endforeach()
unset(ackline_component)
