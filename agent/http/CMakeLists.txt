find_package(Boost 1.81 REQUIRED)

add_library(cristat_http STATIC address.cc headers.cc listener.cc server.cc)
target_link_libraries(cristat_http PUBLIC cristat_base PRIVATE Boost::headers)
