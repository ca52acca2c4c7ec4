#include "server/ops/execute.h"

#include <algorithm>
#include <list>
#include <utility>
#include <vector>

#include "core/base/overloaded.h"
#include "core/program/server_info.h"
#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/mask.h"
#include "server/ops/scope.h"
#include "server/ops/thrift.h"

namespace tensift::ops {
namespace {

bool IsAmong(const Buffer& buffer, const std::vector<Buffer>& others) {
  return std::ranges::any_of(others, [&](const Buffer& other) { return other.Shares(buffer); });
}

// A value goes to its output as soon as it exists, so that later steps find it dense. Stores come
// last, when it is known what else reads the tensors that they might overwrite.
class Execution {
 public:
  Execution(const Plan& plan, Context& context, Residents& residents)
      : plan_(plan), scope_(plan), context_(context), residents_(residents) {}

  absl::Status Run(TensorMap inputs) {
    int slot = 0;
    for (auto& [name, input] : inputs) {
      if (plan_.slots()[slot].is_borrowed) borrowed_.push_back(input.buffer);
      if (plan_.slots()[slot].reads > 0) {
        ASSIGN_OR_RETURN(input, context_.Upload(std::move(input)));
      }
      RETURN_IF_ERROR(Define(slot++, Value(std::move(input))));
    }
    for (const PlannedStep& step : plan_.steps()) {
      scope_.Enter(step);
      RETURN_IF_ERROR(step.Blame(Define(step.result, Compute(*step.operation))));
    }
    RETURN_IF_ERROR(StageStores());
    for (const PlannedStep& step : plan_.appends()) RETURN_IF_ERROR(step.Blame(StageAppend(step)));
    return ProtectOutputs();
  }

  Executed& executed() { return executed_; }

 private:
  // A store whose value may go into the buffer that its name has already.
  struct Update {
    const PlannedStep* step;
    Value value;
    Tensor target;
    Value::State in_place;
  };

  absl::StatusOr<Value> Compute(const Operation& operation) {
    const auto view = [](absl::StatusOr<Tensor> tensor) -> absl::StatusOr<Value> {
      RETURN_IF_ERROR(tensor.status());
      return Value(*std::move(tensor));
    };
    const Overloaded compute{
        [&](const op::Load& load) { return view(residents_.Load(load.name, context_)); },
        [&](const op::Recall& recall) { return view(residents_.Recall(recall.id, context_)); },
        [&](const op::Store&) { return view(Error(Reason::kInternal, "it has no result")); },
        [&](const op::Append&) { return view(Error(Reason::kInternal, "it has no result")); },
        [&](const auto& op) { return Lower(op, scope_, context_); },
    };
    return std::visit(compute, operation);
  }

  absl::Status Define(int slot, const absl::StatusOr<Value>& value) {
    RETURN_IF_ERROR(value.status());
    scope_.Define(slot, *value);
    const auto& [reads, output, is_borrowed] = plan_.slots()[slot];
    // A value that is shared on its way to a store may yet go in place, which saves more.
    const bool is_shared = plan_.stores().empty() && IsWorthSharing(*value, reads);
    // A sum's order follows the positions that a filter covers. Hoarding differs between devices,
    // so it must not decide whether the filter stays.
    const Value::State& state = value->state();
    const bool must_stay = state.where || (state.filter && plan_.has_routines());
    if (reads > 0 && (is_shared || (!must_stay && Hoards(*value)))) {
      RETURN_IF_ERROR(Dense(context_, *value).status());
    }
    if (!output) return absl::OkStatus();
    Tensor& delivered = executed_.outputs[output->name] = {value->dtype(), value->shape()};
    if (output->shape_only) return absl::OkStatus();
    if (output->keep != Keep::kNever) return SetAside(*output, scope_.Take(slot), delivered);
    if (const std::optional<Buffer> place = TakeRoom(*output, delivered.byte_size())) {
      return ExportTo(*place, scope_.Take(slot), /*has_readers=*/reads > 1);
    }
    ASSIGN_OR_RETURN(delivered, Export(scope_.Take(slot)));
    return absl::OkStatus();
  }

  std::optional<Buffer> TakeRoom(const Output& output, int64_t bytes) {
    const Loan& loan = plan_.loan();
    const int64_t start = AlignedInRoom(room_used_);
    if (bytes == 0 || bytes > loan.room.size() - start ||
        plan_.program().encoding == Encoding::kLists) {
      return std::nullopt;
    }
    room_used_ = start + bytes;
    executed_.in_room[output.name] = loan.room_offset + start;
    return loan.room.Part(start, bytes);
  }

  // A bool goes by way of bits, so that each byte is 0 or 1.
  absl::Status ExportTo(const Buffer& place, Value value, bool has_readers) {
    if (value.dtype() == DType::kBool) {
      ASSIGN_OR_RETURN(Tensor bits, BitsOf(context_, value));
      ASSIGN_OR_RETURN(value, As(context_, Value(std::move(bits)), {DType::kBool}));
    } else if (has_readers) {
      RETURN_IF_ERROR(Dense(context_, value).status());
    }
    if (context_.shares_host_memory()) {
      return WriteOut(context_, value, {value.dtype(), value.shape(), place});
    }
    ASSIGN_OR_RETURN(const Tensor tensor, Dense(context_, value));
    context_.Download(tensor, place);
    return absl::OkStatus();
  }

  absl::Status SetAside(const Output& output, const Value& value, Tensor& delivered) {
    Tensor kept{value.dtype(), value.shape(), {}, value.dtype() == DType::kBool};
    const bool is_dropped = output.keep == Keep::kIfSmall && kept.byte_size() > kMaxSmallKeptBytes;
    if (!is_dropped) {
      ASSIGN_OR_RETURN(kept, kept.bit_packed ? BitsOf(context_, value) : Dense(context_, value));
    }
    if (kept.byte_size() <= MaxSentBackBytes(output.keep)) {
      ASSIGN_OR_RETURN(delivered, Export(Value(std::move(kept))));
      return absl::OkStatus();
    }
    staged_.push_back(kept.buffer);
    return residents_.Stage(output, std::move(kept));
  }

  absl::StatusOr<Tensor> Export(const Value& value) {
    ASSIGN_OR_RETURN(Tensor tensor, Elements(value));
    return context_.Download(std::move(tensor));
  }

  // A long run of a buffer is sent from where it lies. A short one is not worth holding it for.
  absl::StatusOr<Tensor> Elements(const Value& value) {
    if (value.dtype() == DType::kBool && plan_.program().encoding == Encoding::kPackedBools) {
      return BitsOf(context_, value);
    }
    const Value::State& state = value.state();
    const Formula& view = state.formula;
    Tensor run{value.dtype(), value.shape()};
    if (state.filter || !state.patches.empty() || !view.is_view() || view.type().is_bit ||
        !view.layout().Merged().IsRun() || run.byte_size() <= kMaxMessageBytes) {
      return DenseAs(context_, value, {value.dtype()});
    }
    run.buffer = view.buffer().Part(view.layout().offset * Width(run.dtype), run.byte_size());
    return run;
  }

  // New tensors come first, since one may turn out to share a resident's buffer.
  absl::Status StageStores() {
    std::list<Update> updates;
    for (const PlannedStep& step : plan_.stores()) {
      RETURN_IF_ERROR(step.Blame(StageUnlessInPlace(step, updates)));
    }
    while (!updates.empty()) {
      // One whose tensor no other reads goes first, which spares that other a copy.
      auto next = std::ranges::find_if(updates, [&](const Update& update) {
        return std::ranges::none_of(updates, [&](const Update& other) {
          return &other != &update && other.in_place.HandlesTo(update.target.buffer) > 0;
        });
      });
      if (next == updates.end()) next = updates.begin();
      RETURN_IF_ERROR(next->step->Blame(StageInPlace(*next)));
      updates.erase(next);
    }
    return absl::OkStatus();
  }

  // Resident bools are bytes, so that one row of them can be read or patched alone.
  absl::Status StageUnlessInPlace(const PlannedStep& step, std::list<Update>& updates) {
    const auto& store = std::get<op::Store>(*step.operation);
    scope_.Enter(step);
    Value value = scope_.Take(store.value);
    ASSIGN_OR_RETURN(value, As(context_, value, {value.dtype()}));
    if (std::optional<Tensor> target = residents_.Patchable(store.name)) {
      ASSIGN_OR_RETURN(std::optional<Value::State> state, InPlace(context_, *target, value));
      if (state) {
        target->shape = value.shape();
        updates.push_back({&step, std::move(value), *std::move(target), *std::move(state)});
        return absl::OkStatus();
      }
    }
    return StageNew(store, value);
  }

  absl::Status StageNew(const op::Store& store, const Value& value) {
    ASSIGN_OR_RETURN(Tensor tensor, Dense(context_, value));
    staged_.push_back(tensor.buffer);
    return residents_.Stage(store, std::move(tensor));
  }

  absl::Status StageInPlace(const Update& update) {
    const auto& store = std::get<op::Store>(*update.step->operation);
    // It no longer does if it has been made dense since, for another name that gets it too.
    const bool reads_target = update.value.state().HandlesTo(update.target.buffer) > 0;
    if (!reads_target || IsStaged(update.target.buffer)) return StageNew(store, update.value);
    RETURN_IF_ERROR(executed_.patches.Add(context_, update.target, update.in_place));
    return residents_.Stage(store, update.target);
  }

  absl::Status StageAppend(const PlannedStep& step) {
    const auto& append = std::get<op::Append>(*step.operation);
    scope_.Enter(step);
    const auto [old, capacity, footprint] = residents_.ToAppend(append.name);
    ASSIGN_OR_RETURN(Grown grown, Append(context_, append.name, old, scope_.Take(append.rows)));
    if (const int64_t bytes = grown.tensor.byte_size(); bytes > capacity || IsStaged(old.buffer)) {
      ASSIGN_OR_RETURN(const Tensor elements, residents_.Load(append.name, context_));
      RETURN_IF_ERROR(Rehouse(context_, elements, footprint(bytes), grown));
    } else if (CommitChanges(grown.rows.buffer)) {
      ASSIGN_OR_RETURN(grown.rows, Computed(context_, Formula(grown.rows)));
    }
    return residents_.Stage(append, std::move(grown));
  }

  // Whether a new tensor or a kept value is to have the buffer.
  bool IsStaged(const Buffer& buffer) const { return IsAmong(buffer, staged_); }

  // Whether the commit may patch the buffer, or move it to lengthen it.
  bool CommitChanges(const Buffer& buffer) const {
    const auto lengthens = [&](const PlannedStep& step) {
      return residents_.ToAppend(*WrittenName(*step.operation)).tensor.buffer.Shares(buffer);
    };
    return executed_.patches.Changes(buffer) || std::ranges::any_of(plan_.appends(), lengthens);
  }

  // An output shows a tensor as it was, also if the request then patches that, or if the caller
  // receives the reply into the input that it lent.
  absl::Status ProtectOutputs() {
    for (auto& [name, output] : executed_.outputs) {
      if (!executed_.patches.Changes(output.buffer) && !IsAmong(output.buffer, borrowed_)) continue;
      ASSIGN_OR_RETURN(output, Computed(context_, Formula(output)));
    }
    return absl::OkStatus();
  }

  const Plan& plan_;
  Scope scope_;
  Context& context_;
  Residents& residents_;
  std::vector<Buffer> staged_;    // Of new tensors and kept values.
  std::vector<Buffer> borrowed_;  // While this holds them too, no step will overwrite them.
  int64_t room_used_ = 0;
  Executed executed_;
};

}  // namespace

absl::StatusOr<Executed> Execute(const Plan& plan, TensorMap inputs, Context& context,
                                 Residents& residents) {
  Execution execution(plan, context, residents);
  absl::Status status = execution.Run(std::move(inputs));
  // Even after a failure, downloads may still be writing to the outputs.
  status.Update(context.Wait());
  RETURN_IF_ERROR(status);
  return std::move(execution.executed());
}

}  // namespace tensift::ops
