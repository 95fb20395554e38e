set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_library(cristat_proto)
# Each file that protoc writes defines the same names.
set_target_properties(cristat_proto PROPERTIES UNITY_BUILD OFF)
foreach(name archive cri push query recording rollup snapshot store)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${generated} -I ${PROJECT_SOURCE_DIR} proto/${name}.proto
    DEPENDS ${name}.proto)
  target_sources(cristat_proto PRIVATE ${generated}/proto/${name}.pb.cc)
endforeach()
target_include_directories(cristat_proto SYSTEM PUBLIC ${generated})
target_link_libraries(cristat_proto PUBLIC protobuf)
