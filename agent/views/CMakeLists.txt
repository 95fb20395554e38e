pkg_check_modules(libisal REQUIRED IMPORTED_TARGET libisal)

add_library(
  cristat_views
  copied_labels.cc cri_lists.cc cri_metrics.cc cri_stats.cc gzip.cc metric_emitters.cc
  metric_reference.cc metric_rows.cc metric_table.cc overview.cc prometheus.cc selection.cc
  summary.cc)
target_link_libraries(cristat_views PUBLIC cristat_model cristat_proto
                                    PRIVATE cristat_cgroups PkgConfig::libisal)
