find_package(Protobuf REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/proto/cri.pb.cc ${generated}/proto/cri.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I ${PROJECT_SOURCE_DIR} proto/cri.proto
  DEPENDS cri.proto)

add_library(cristat_proto ${generated}/proto/cri.pb.cc)
target_include_directories(cristat_proto SYSTEM PUBLIC ${generated})
target_link_libraries(cristat_proto PUBLIC protobuf::libprotobuf)
