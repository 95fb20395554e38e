find_package(Boost 1.81 REQUIRED COMPONENTS url)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HTTP_FORMATS REQUIRED IMPORTED_TARGET RapidJSON yaml-cpp)

add_library(cristat_http STATIC
  address.cc api_client.cc api_config.cc gate.cc headers.cc listener.cc reviewer.cc reviews.cc
  self_signed.cc server.cc source.cc target.cc tls.cc verdict_cache.cc)
target_link_libraries(cristat_http PUBLIC cristat_base OpenSSL::SSL
                                   PRIVATE Boost::url PkgConfig::HTTP_FORMATS)
# GCC refuses Asio's fences under TSan. They add nothing here: work changes threads under a mutex.
target_compile_definitions(cristat_http PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK)
