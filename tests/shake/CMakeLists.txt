# Its threads are fibers, which the sanitizers cannot follow.
if(ACKLINE_SANITIZE)
  return()
endif()

# The core once more, from the same sources, with its atomic steps handed to the scheduler.
add_library(shaken-core STATIC $<TARGET_PROPERTY:ackline-objects,SOURCES>)
target_include_directories(shaken-core
                           PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/engine/include)
target_compile_definitions(shaken-core PRIVATE AKL_VERSION="${PROJECT_VERSION}")
set_target_properties(shaken-core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(shaken-core PRIVATE -O1 -UNDEBUG -U_FORTIFY_SOURCE -Wno-attributes
                                           -include ${CMAKE_CURRENT_SOURCE_DIR}/intercept.h)
target_link_libraries(shaken-core PRIVATE PkgConfig::ackline_ackline_needs Threads::Threads)

add_executable(shake kernel.c main.c memory.c scenarios.c scheduler.c stage.c)
target_link_libraries(shake PRIVATE shaken-core)
foreach(call clock_gettime close eventfd eventfd_read eventfd_write getrandom gettid nanosleep poll
             ppoll pthread_create pthread_join pthread_mutex_lock pthread_mutex_unlock pthread_self
             pthread_setname_np sched_getcpu sched_yield sem_init sem_post sem_wait syscall)
  target_link_options(shake PRIVATE LINKER:--wrap=${call})
endforeach()

ackline_add_script_test(shake NO_SANITIZERS COMMAND $<TARGET_FILE:shake> --seeds 300)
ackline_add_script_test(shake-long SLOW NO_SANITIZERS
                        COMMAND $<TARGET_FILE:shake> --seed 301 --seeds 8000)
ackline_add_script_test(shake-catches NO_SANITIZERS
                        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/catches $<TARGET_FILE:shake>)
