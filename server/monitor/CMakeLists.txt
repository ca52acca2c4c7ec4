find_package(httplib CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

add_library(tensift_monitor admin.cc log.cc metrics.cc)
target_link_libraries(tensift_monitor PUBLIC tensift_runtime PRIVATE
  tensift_text absl::time httplib::httplib nlohmann_json::nlohmann_json prometheus-cpp::core)
# It answers a few requests a minute, and httplib is slow to optimise.
set_source_files_properties(admin.cc PROPERTIES COMPILE_OPTIONS -O1)
