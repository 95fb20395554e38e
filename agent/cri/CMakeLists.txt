add_library(cristat_cri forwarder.cc list_turns.cc listener.cc methods.cc replies.cc server.cc
                        service.cc upstream.cc)
target_link_libraries(cristat_cri PUBLIC cristat_collectors cristat_inventory cristat_views)
