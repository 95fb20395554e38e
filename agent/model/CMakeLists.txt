add_library(cristat_model inventory.cc store.cc)
target_link_libraries(cristat_model PUBLIC cristat_base absl::inlined_vector absl::flat_hash_set)
