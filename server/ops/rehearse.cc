#include "server/ops/rehearse.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "core/base/units.h"
#include "core/program/uses.h"
#include "server/ops/execute.h"

namespace tensift::ops {
namespace {

// Buffers that have a size and handles, and no bytes.
template <class Release>
Buffer Phantom(int64_t bytes, Release release) {
  return {std::shared_ptr<std::byte>(nullptr, [release](std::byte*) { release(); }), bytes};
}

// Stands in for the device, its memory and the store, and only keeps count.
class Tally : public kernels::Stream, public Allocator, public Residents {
 public:
  Tally(TensorMap residents, TensorMap kept, Footprint footprint)
      : residents_(std::move(residents)), kept_(std::move(kept)), footprint_(footprint) {
    for (TensorMap* held : {&residents_, &kept_}) {
      for (auto& [name, tensor] : *held) tensor.buffer = Phantom(tensor.buffer_size(), [] {});
    }
  }

  Allocator* device_memory() override { return nullptr; }
  void Upload(const void* /*host*/, void* /*device*/, int64_t /*bytes*/) override {}
  void Download(const void* /*device*/, void* /*host*/, int64_t /*bytes*/) override {}
  int64_t ScratchBytes(const kernels::Primitive& /*primitive*/) override { return 0; }
  absl::Status Wait() override { return absl::OkStatus(); }

  void Launch(const kernels::Primitive& primitive, void* /*scratch*/) override {
    const auto width = [](const auto& p) {
      if constexpr (requires { p.width; }) return p.width;
      if constexpr (requires { p.dtype; }) return Width(p.dtype);
      return 1;
    };
    forecast.work_bytes +=
        static_cast<double>(PositionCount(primitive)) * std::visit(width, primitive);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    const int64_t taken = footprint_(bytes);
    if (taken > std::numeric_limits<int64_t>::max() / 2 - held_) {
      return Error(Reason::kMemoryLimit, "the request needs more than ", FormatBytes(held_));
    }
    held_ += taken;
    forecast.worst_bytes = std::max(forecast.worst_bytes, held_);
    if (certain) forecast.least_bytes = forecast.worst_bytes;
    return Phantom(bytes, [this, taken] { held_ -= taken; });
  }

  absl::StatusOr<Tensor> Load(const std::string& name, Context& /*context*/) override {
    return residents_.at(name);
  }

  absl::StatusOr<Tensor> Recall(const std::string& id, Context& /*context*/) override {
    return kept_.at(id);
  }

  absl::Status Stage(const Output& output, Tensor tensor) override {
    if (!certain)
      forecast.output_bytes += MaxSentBackBytes(output.keep);  // It may turn out that small.
    staged_.push_back(std::move(tensor.buffer));
    return absl::OkStatus();
  }

  absl::Status Stage(const op::Store& store, Tensor tensor) override {
    if (certain) forecast.stored[store.name] = {tensor.dtype, tensor.shape};
    staged_.push_back(std::move(tensor.buffer));
    return absl::OkStatus();
  }

  bool Holds(const std::string& name, const Buffer& /*buffer*/) const override {
    return residents_.contains(name);
  }

  Forecast forecast;
  bool certain = true;

 private:
  TensorMap residents_;
  TensorMap kept_;
  Footprint footprint_;
  int64_t held_ = 0;
  std::vector<Buffer> staged_;
};

class GuessingContext : public Context {
 public:
  explicit GuessingContext(Tally& tally) : Context(tally, tally, tally), tally_(tally) {}

  absl::StatusOr<int64_t> Read(const int64_t* /*number*/, int64_t guess) override {
    tally_.certain = false;
    return guess;
  }

 private:
  Tally& tally_;
};

}  // namespace

absl::StatusOr<Forecast> Rehearse(const Program& program, const TensorMap& residents,
                                  Footprint footprint, const TensorMap& kept) {
  Tally tally(residents, kept, footprint);
  Forecast& forecast = tally.forecast;
  TensorMap inputs = program.inputs;
  const auto reads = CountReads(program);
  for (auto& [name, input] : inputs) {
    if (!reads.contains(name)) continue;
    ASSIGN_OR_RETURN(input.buffer, tally.Allocate(input.buffer_size()));
  }
  forecast.input_bytes = forecast.least_bytes;

  GuessingContext context(tally);
  const absl::StatusOr<TensorMap> outputs =
      Execute(program, std::move(inputs), context, tally,
              [](const TensorMap&) { return absl::OkStatus(); });
  if (!outputs.ok()) {
    if (tally.certain) return outputs.status();
    forecast.complete = false;
    return forecast;
  }
  // Outputs may share a buffer, so their sum is not bounded by the memory held.
  for (const auto& [name, output] : *outputs) {
    forecast.output_bytes = std::min(forecast.output_bytes + output.buffer.size(), kMaxElements);
  }
  const bool shapes_only = std::ranges::all_of(OutputsOf(program), &Output::shape_only);
  if (tally.certain && shapes_only && forecast.stored.empty()) forecast.answer = *outputs;
  return forecast;
}

}  // namespace tensift::ops
