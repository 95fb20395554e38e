# Compiles each program to BPF, which is the same for both architectures, and makes a header of it
# that holds the code and names its variables.
find_program(BPF_CLANG clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(STRINGS compile_flags.txt flags)
file(GLOB headers CONFIGURE_DEPENDS *.h)
set(folder ${PROJECT_BINARY_DIR}/generated/agent/node/bpf)
file(MAKE_DIRECTORY ${folder})
foreach(name cpu endings memory memory_linux6 pids tasks tcp)
  add_custom_command(
    OUTPUT ${folder}/${name}.skel.h
    COMMAND ${BPF_CLANG} ${flags} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -c ${name}.bpf.c
            -o ${folder}/${name}.full.o
    # Linking leaves out the debugging data, and keeps the types.
    COMMAND ${BPFTOOL} gen object ${folder}/${name}.o ${folder}/${name}.full.o
    COMMAND ${BPFTOOL} gen skeleton ${folder}/${name}.o name ${name}_bpf >${folder}/${name}.skel.h
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${name}.bpf.c ${headers} compile_flags.txt)
  list(APPEND skeletons ${folder}/${name}.skel.h)
endforeach()
add_custom_target(bpf-programs DEPENDS ${skeletons})
