add_library(tensift_runtime
  account.cc
  attachments.cc
  budget.cc
  chores.cc
  device.cc
  engine.cc
  exporter.cc
  inputs.cc
  job.cc
  keeper.cc
  lobby.cc
  outlook.cc
  placement.cc
  pool.cc
  workers.cc
)
target_link_libraries(tensift_runtime PUBLIC tensift_store tensift_cpu absl::time Threads::Threads)
