# A host of an installed Ackline. cmake-package.sh writes its sources.
cmake_minimum_required(VERSION 3.21)
project(host C)

# An older version than is installed, as an older host asks for.
find_package(ackline 0.1 REQUIRED COMPONENTS ${COMPONENTS})

foreach(suffix "" _static)
  add_executable(example${suffix} example.c)
  target_link_libraries(example${suffix} PRIVATE ackline::ackline${suffix})
  foreach(component IN LISTS COMPONENTS)
    add_executable(user-${component}${suffix} user-${component}.c)
    target_link_libraries(user-${component}${suffix} PRIVATE ackline::${component}${suffix})
  endforeach()
endforeach()
