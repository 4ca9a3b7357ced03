enable_language(CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

ackline_add_test(cpp SOURCES header.cpp LIBRARIES ackline::url)
