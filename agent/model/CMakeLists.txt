add_library(cristat_model derived.cc inventory.cc store.cc)
target_link_libraries(cristat_model PUBLIC cristat_base cristat_procfs absl::inlined_vector absl::flat_hash_set)
