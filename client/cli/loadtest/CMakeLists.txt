find_package(hdr_histogram CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_library(tensift_loadtest_report
  report/csv.cc
  report/html.cc
  report/json.cc
  report/plot.cc
  report/tables.cc
  report/text.cc
)
target_link_libraries(tensift_loadtest_report
  PUBLIC tensift_core absl::time
  PRIVATE nlohmann_json::nlohmann_json)
# It runs once, and takes long to optimise.
target_compile_options(tensift_loadtest_report PRIVATE -O1)

add_library(tensift_loadtest
  data.cc
  fleet.cc
  histogram.cc
  interrupt.cc
  loop.cc
  plan.cc
  reference.cc
  run.cc
  schedule.cc
  sweep.cc
  tally.cc
  verdict.cc
  verify.cc
  workload.cc
)
target_link_libraries(tensift_loadtest
  PUBLIC tensift_client tensift_loadtest_report
  PRIVATE hdr_histogram::hdr_histogram)
set_target_properties(tensift_loadtest PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
