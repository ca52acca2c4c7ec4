#include "server/ops/rehearse.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <set>
#include <utility>

#include "core/base/units.h"
#include "server/ops/execute.h"

namespace tensift::ops {
namespace {

// Buffers that have a size and handles, and no bytes.
template <class Release>
Buffer Phantom(int64_t bytes, Release release) {
  return {std::shared_ptr<std::byte>(nullptr, [release](std::byte*) { release(); }), bytes};
}

// Stands in for the device, its memory and the store, and only keeps count.
class StandIn : public kernels::Stream, public Allocator, public Residents {
 public:
  StandIn(const Holdings& holdings, Footprint footprint)
      : holdings_(holdings), footprint_(footprint) {}

  Allocator* device_memory() override { return nullptr; }
  void Upload(const void* /*host*/, void* /*device*/, int64_t /*bytes*/) override {}
  void Download(const void* /*device*/, void* /*host*/, int64_t /*bytes*/) override {}
  int64_t ScratchBytes(const kernels::Primitive& /*primitive*/) override { return 0; }
  absl::Status Wait() override { return absl::OkStatus(); }
  void Launch(const kernels::Primitive& /*primitive*/, void* /*scratch*/) override {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    const int64_t taken = footprint_(bytes);
    RETURN_IF_ERROR(Take(taken));
    return Phantom(bytes, [this, taken] { held_ -= taken; });
  }

  absl::StatusOr<Tensor> Load(const std::string& name, Context& /*context*/) override {
    return Fetch(holdings_.residents.at(name));
  }

  absl::StatusOr<Tensor> Recall(const std::string& id, Context& /*context*/) override {
    return Fetch(holdings_.kept.at(id));
  }

  std::optional<Tensor> Patchable(const std::string& name) override {
    const auto found = holdings_.residents.find(name);
    if (found == holdings_.residents.end() || found->second.shared || found->second.elsewhere) {
      return std::nullopt;
    }
    return *Fetch(found->second);
  }

  Appendable ToAppend(const std::string& name) override {
    const Stored& stored = holdings_.residents.at(name);
    if (std::optional<Tensor> own = Patchable(name)) return {*own, stored.capacity, footprint_};
    return {{stored.dtype, stored.shape}, /*capacity=*/0, footprint_};
  }

  absl::Status Stage(const op::Append& append, Grown grown) override {
    const auto& [tensor, rows] = grown;
    if (forecast.certain) forecast.stored[append.name] = {tensor.dtype, tensor.shape};
    staged_.insert(staged_.end(), {tensor.buffer, rows.buffer});
    if (!grown.is_pending()) return absl::OkStatus();
    copied_bytes += static_cast<double>(rows.byte_size());
    return Take(footprint_(tensor.byte_size()) - footprint_(tensor.buffer.size()));
  }

  absl::Status Stage(const Output& output, Tensor tensor) override {
    // It may turn out small enough to be sent back, or to be computed where here it is dropped.
    if (!forecast.certain) forecast.output_bytes += MaxSentBackBytes(output.keep);
    if (!forecast.certain && !tensor.has_elements()) {
      ASSIGN_OR_RETURN(tensor.buffer, Allocate(kMaxSmallKeptBytes));
    }
    staged_.push_back(std::move(tensor.buffer));
    return absl::OkStatus();
  }

  absl::Status Stage(const op::Store& store, Tensor tensor) override {
    if (forecast.certain) forecast.stored[store.name] = {tensor.dtype, tensor.shape};
    staged_.push_back(std::move(tensor.buffer));
    return absl::OkStatus();
  }

  Forecast forecast;
  double copied_bytes = 0;  // From other devices, and by appends as they commit.

 private:
  absl::Status Take(int64_t bytes) {
    if (bytes > std::numeric_limits<int64_t>::max() / 2 - held_) {
      return Error(Reason::kMemoryLimit, "the request needs more than ", FormatBytes(held_),
                   ", which no server has; work in parts");
    }
    held_ += bytes;
    forecast.worst_bytes = std::max(forecast.worst_bytes, held_);
    if (forecast.certain) forecast.least_bytes = forecast.worst_bytes;
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Fetch(const Stored& stored) {
    Tensor tensor{stored.dtype, stored.shape, {}, stored.bit_packed};
    if (stored.elsewhere) {
      copied_bytes += static_cast<double>(tensor.buffer_size());
      ASSIGN_OR_RETURN(tensor.buffer, Allocate(tensor.buffer_size()));
    } else {
      tensor.buffer =
          held_buffers_.try_emplace(&stored, Phantom(tensor.buffer_size(), [] {})).first->second;
    }
    return tensor;
  }

  const Holdings& holdings_;
  std::map<const Stored*, Buffer> held_buffers_;
  Footprint footprint_;
  int64_t held_ = 0;
  std::vector<Buffer> staged_;
};

class GuessingContext : public Context {
 public:
  explicit GuessingContext(StandIn& stand_in)
      : Context(stand_in, stand_in, stand_in), stand_in_(stand_in) {}

  absl::StatusOr<int64_t> Read(const int64_t* /*number*/, int64_t guess, Decides decides) override {
    stand_in_.forecast.certain = false;
    guessed_.insert(decides);
    return guess;
  }

  bool Guessed(Decides decides) const { return guessed_.contains(decides); }

 private:
  StandIn& stand_in_;
  std::set<Decides> guessed_;
};

}  // namespace

absl::StatusOr<Forecast> Rehearse(const Plan& plan, const Holdings& holdings, Footprint footprint) {
  StandIn stand_in(holdings, footprint);
  Forecast& forecast = stand_in.forecast;
  TensorMap inputs = plan.program().inputs;
  auto slot = plan.slots().begin();
  for (auto& [name, input] : inputs) {
    input.buffer = {};
    if (slot++->reads == 0 || input.size() == 0) continue;
    ASSIGN_OR_RETURN(input.buffer, stand_in.Allocate(input.buffer_size()));
  }
  forecast.input_bytes = forecast.least_bytes;

  GuessingContext context(stand_in);
  const absl::StatusOr<Executed> executed = Execute(
      plan, plan.reads_store() ? TensorMap(inputs) : std::exchange(inputs, {}), context, stand_in);
  forecast.work_bytes = context.work_bytes() + stand_in.copied_bytes;
  if (!executed.ok()) {
    if (forecast.certain) return executed.status();
    forecast.complete = false;
    return forecast;
  }
  // What an assignment costs depends on whether its places overlap what is read.
  const auto assigns = [](const PlannedStep& step) {
    return std::holds_alternative<op::SetItem>(*step.operation);
  };
  forecast.complete =
      !context.Guessed(Decides::kAnyShape) &&
      !(context.Guessed(Decides::kPlace) && std::ranges::any_of(plan.steps(), assigns));
  // Outputs may share a buffer, so their sum is not bounded by the memory held.
  for (const auto& [name, output] : executed->outputs) {
    forecast.output_bytes = std::min(forecast.output_bytes + output.buffer.size(), kMaxElements);
  }
  forecast.knows_shapes = !context.Guessed(Decides::kShape) && !context.Guessed(Decides::kAnyShape);
  // Whether `2 ** n` is an integer depends on n.
  const bool knows_dtypes = std::ranges::none_of(plan.steps(), [](const PlannedStep& step) {
    const auto* arithmetic = std::get_if<op::Arithmetic>(step.operation);
    return arithmetic && arithmetic->python_numbers;
  });
  const auto is_answered = [&](const Slot& one) {
    if (!one.output) return true;
    const bool may_guess = one.output->unchecked &&
                           (forecast.knows_shapes || (one.output->dtype_only && knows_dtypes));
    return one.output->shape_only && (forecast.certain || may_guess);
  };
  if (!Writes(plan.program()) && std::ranges::all_of(plan.slots(), is_answered)) {
    forecast.answer = executed->outputs;
  }
  return forecast;
}

}  // namespace tensift::ops
