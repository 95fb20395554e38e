add_library(cristat_top columns.cc history.cc items.cc keys.cc report.cc screen.cc terminal.cc)
target_link_libraries(cristat_top PUBLIC cristat_views)
