// An engine with a data folder, which a test can stop and start again.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "core/program/expression.h"
#include "core/program/program_builder.h"
#include "server/store/recording.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"
#include "tests/scratch_folder.h"
#include "tests/server/durable/simulated_disk.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {

// Of each durable tensor in the default namespace, all that a restart must bring back.
using Contents = std::map<std::string, std::string>;

inline store::Key Named(std::string name) { return {"default", std::move(name)}; }

inline Program Storing(const std::map<std::string, Expr>& stores,
                       const StoreOptions& options = {}) {
  ProgramBuilder builder;
  for (const auto& [name, value] : stores) builder.Store(name, value, options);
  return builder.Build().value();
}

inline Program Asking(const Expr& value) {
  ProgramBuilder builder;
  builder.Output(value);
  return builder.Build().value();
}

class OnDisk {
 public:
  // Tensors of 100 int64s have files, and a few patches make one overgrown.
  static constexpr store::JournalLimits kTiny{
      .inline_bytes = 512, .excess = 8 * kKiB, .log_pages = 24};

  explicit OnDisk(store::JournalLimits limits = {}) : limits_(limits) {}

  absl::Status Start(EngineOptions options = {}) {
    Stop();
    TakeWarnings();
    options.data_dir = {.path = folder.path(), .limits = limits_};
    options.warn = [this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      absl::StrAppend(&warnings_, line, "\n");
    };
    engine_ = Engine::Create(std::move(options)).value();
    return engine_->Load();
  }

  // As a kill would, but for the writes that are under way.
  void Stop() { engine_ = nullptr; }

  Contents Restart() {
    EXPECT_THAT(Start(), IsOk());
    return Read();
  }

  Engine& engine() { return *engine_; }
  store::Journal& journal() { return *engine_->data_dir().journal(); }

  absl::Status Write(const std::map<std::string, Expr>& stores, const StoreOptions& options = {}) {
    return Submit(*engine_, Storing(stores, options)).status();
  }
  absl::Status Remove(std::string name) {
    return Delete(*engine_, Named(std::move(name))).get().status();
  }
  std::future<absl::StatusOr<Resident>> Save(std::string name,
                                             store::StillWanted still_wanted = absl::OkStatus) {
    return Eventually<absl::StatusOr<Resident>>([&](auto then) {
      runtime::BeginSave(
          engine_->keeper().OrderFor({}, Named(std::move(name)), std::move(still_wanted)),
          std::move(then));
    });
  }

  Contents Read() {
    Contents contents;
    for (auto& [name, entry] : engine_->store().List("default", "", "", SIZE_MAX)) {
      if (entry.durability != store::Durability::kDurable) continue;
      const Tensor tensor = Submit(*engine_, Asking(Load(name))).value().outputs.begin()->second;
      const auto expiry = store::LabelOf({}, entry).expiry;
      contents[name] = absl::StrCat("version ", entry.version, " until ",
                                    expiry ? expiry->time_since_epoch().count() : 0, ": ",
                                    tensor.byte_size() <= 32 ? Dump(tensor) : Digest(tensor));
    }
    return contents;
  }

  // The name of a tensor's file. It needs no such tensor.
  static std::string FileOf(const std::string& name) {
    return absl::StrCat("default-", name, "-", store::HashOf("default/" + name), ".safetensors");
  }

  std::string TakeWarnings() {
    const std::lock_guard lock(mutex_);
    return std::exchange(warnings_, "");
  }

  const ScratchFolder folder;

 private:
  static std::string Digest(const Tensor& tensor) {
    return absl::StrCat(Describe(tensor), " ", absl::ComputeCrc32c(BytesOf(tensor)));
  }

  const store::JournalLimits limits_;
  std::mutex mutex_;
  std::string warnings_;  // Guarded by mutex_.
  std::unique_ptr<Engine> engine_;
};

class OnDiskTest : public testing::Test, protected OnDisk {
 protected:
  OnDiskTest() : OnDisk({.inline_bytes = kTiny.inline_bytes}) { EXPECT_THAT(Start(), IsOk()); }

  const Expr t = Load("t");
  const Tensor small = NoiseTensor(DType::kInt32, {2, 3});
  const Tensor large = NoiseTensor(DType::kInt64, {100});
};

}  // namespace tensift::runtime
