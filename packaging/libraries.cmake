# The one set of libraries. Each is named as the linker names it, so that a static program and a
# dynamic one, such as a test or a sanitizer's build, differ only in the form that they take.
find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(RapidJSON REQUIRED)

function(cristat_library name)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()

# Abseil's many parts need each other in no simple order, so they are linked as one group.
find_library(abseil_base absl_base REQUIRED)
cmake_path(GET abseil_base PARENT_PATH abseil_folder)
file(GLOB abseil_parts RELATIVE ${abseil_folder} ${abseil_folder}/libabsl_*.so)
list(FILTER abseil_parts EXCLUDE REGEX "test|mock|matchers|leak_check")
list(TRANSFORM abseil_parts REPLACE "^lib(.+)\\.so$" "-l\\1")
list(JOIN abseil_parts "," abseil_parts)
cristat_library(abseil -Wl,--push-state,--as-needed,--start-group,${abseil_parts},--end-group,--pop-state)

cristat_library(grpc -lgrpc++ -lgrpc -lgpr -lupb -laddress_sorting -lre2 -lcares -lz
                -lssl -lcrypto abseil)
cristat_library(protobuf -lprotobuf -lz)
cristat_library(libbpf -lbpf -lelf -lz)
cristat_library(openssl -lssl -lcrypto)
cristat_library(yaml-cpp-library -lyaml-cpp)

function(cristat_link_statically target)
  if(STATIC)
    target_link_options(${target} PRIVATE -static-pie LINKER:--gc-sections)
  endif()
endfunction()
