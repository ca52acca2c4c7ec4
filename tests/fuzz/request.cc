// A request from its bytes to its reply. It runs once on its own, with no rehearsal and a bound on
// its work; the rehearsal and a whole engine must then agree with that run. That engine prefers a
// GPU, if the program is linked with any. A second run on its own writes in place, and must cost
// what the rehearsal foresaw. Shared memory must change no result.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/program/uses.h"
#include "kernels/gpu.h"
#include "proto/chunks.h"
#include "proto/service_codec.h"
#include "server/ops/execute.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/roll.h"
#include "tests/nans.h"
#include "tests/sample_tensors.h"
#include "tests/server/runtime/driver.h"

namespace tensift::fuzz {
namespace {

// Gives up as a cancelled job does. A kernel that then runs on shows as a timeout.
class Impatient : public kernels::Threads {
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override {
    for (int64_t i = 0; i < count; ++i) {
      if (--pieces_left_ < 0) return Error(Reason::kCancelled, "too much work");
      piece(i);
    }
    return absl::OkStatus();
  }

  int pieces_left_ = 12;
};

// Counts the most bytes that it has handed out at once.
class Meter : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    ASSIGN_OR_RETURN(Buffer buffer, memory_.Allocate(bytes));
    peak = std::max(peak, held_ += bytes);
    return Buffer({buffer.data(), [this, buffer](std::byte*) { held_ -= buffer.size(); }}, bytes);
  }

  int64_t peak = 0;

 private:
  DirtyMemory memory_{0x5A};
  int64_t held_ = 0;
};

// The sample residents. It lets them be patched or not, but never makes the patches.
class Shelf : public ops::Residents {
 public:
  explicit Shelf(bool patchable) : patchable_(patchable) {}

  absl::StatusOr<Tensor> Load(const std::string& name, ops::Context& /*context*/) override {
    return SampleResidents().at(name);
  }
  absl::StatusOr<Tensor> Recall(const std::string& /*id*/, ops::Context& /*context*/) override {
    return Error(Reason::kValueLost, "absent");
  }
  // The comparison with the engine needs every output's elements.
  absl::Status Stage(const Output& /*output*/, Tensor /*tensor*/) override {
    return Error(Reason::kMemoryLimit, "too large to send back");
  }
  absl::Status Stage(const op::Store& store, Tensor tensor) override {
    stored[store.name] = std::move(tensor);
    return absl::OkStatus();
  }
  std::optional<Tensor> Patchable(const std::string& name) override {
    if (!patchable_ || !SampleResidents().contains(name)) return std::nullopt;
    return SampleResidents().at(name);
  }
  // With no capacity, each append makes a new tensor.
  ops::Appendable ToAppend(const std::string& name) override {
    return {SampleResidents().at(name), /*capacity=*/0, std::identity()};
  }
  absl::Status Stage(const op::Append& append, ops::Grown grown) override {
    stored[append.name] = std::move(grown.tensor);
    rows_.push_back(std::move(grown.rows));
    return absl::OkStatus();
  }

  TensorMap stored;

 private:
  const bool patchable_;
  std::vector<Tensor> rows_;  // A server holds them until it has recorded them.
};

// The program with the elements of each input that it reads.
absl::StatusOr<Program> ReadProgram(std::string_view bytes, Allocator& memory) {
  v1::ExecuteRequest message;
  RETURN_IF_ERROR(Receive(bytes, message));
  ASSIGN_OR_RETURN(Program program, proto::Decode(message, proto::Elements::kInMessage, Limits()));
  RETURN_IF_ERROR(ops::Plan::Of(program).status());
  if (message.has_shared_memory()) return Error(Reason::kValueLost, "absent");
  for (const Step& step : program.steps) {
    const auto* load = std::get_if<op::Load>(&step.operation);
    if (load && !SampleResidents().contains(load->name)) return Error(Reason::kNotFound, "absent");
    const auto* append = std::get_if<op::Append>(&step.operation);
    if (append && !SampleResidents().contains(append->name))
      return Error(Reason::kNotFound, "absent");
    if (std::holds_alternative<op::Recall>(step.operation))
      return Error(Reason::kValueLost, "absent");
  }
  for (Output& output : program.outputs) output.dtype_only = false;  // Its shape would be a guess.
  const auto reads = CountReads(program);
  proto::Assembler assembler("input");
  for (auto& [name, input] : program.inputs) {
    if (reads.contains(name) && input.size() > 0) {
      ASSIGN_OR_RETURN(input.buffer, memory.Allocate(input.buffer_size()));
    }
    RETURN_IF_ERROR(assembler.Expect(name, message.inputs().at(name), input));
  }
  RETURN_IF_ERROR(assembler.Finish());
  return program;
}

absl::Status PutSamples(runtime::Engine& engine) {
  Program put{.inputs = SampleResidents()};
  for (const auto& [name, tensor] : put.inputs) {
    put.steps.push_back({op::Store{.name = name, .value = {name}}});
  }
  return runtime::Submit(engine, put).status();
}

// Between requests it holds the sample residents and no others.
runtime::Engine& SharedEngine() {
  static const std::unique_ptr<runtime::Engine> engine = [] {
    auto created = runtime::Engine::Create(
                       {.memory_limit = 64 * kMiB, .gpus = kernels::OpenGpus(), .prefer_gpu = true})
                       .value();
    if (!PutSamples(*created).ok()) std::abort();
    return created;
  }();
  return *engine;
}

bool HasGpu() {
  static const bool has_gpu = SharedEngine().Info().devices.size() > 1;
  return has_gpu;
}

// Without a GPU, even a computed NaN must be the same.
std::string Comparable(const Tensor& tensor) {
  std::string bytes(BytesOf(tensor));
  return HasGpu() ? WithOneNaN(std::move(bytes), tensor.dtype) : bytes;
}

// Whether a GPU may round it differently, or show a computed NaN's sign.
bool MayDifferOnAGpu(const Step& step) {
  if (const auto* arithmetic = std::get_if<op::Arithmetic>(&step.operation)) {
    const FunctionRow& row = RowOf(arithmetic->op);
    return row.is_long || row.name == "copysign" || row.name == "abs";
  }
  const auto* routine = std::get_if<op::Routine>(&step.operation);
  constexpr std::string_view kOpen[] = {"linalg.norm", "signbit", "view"};
  return routine && std::ranges::count(kOpen, routine->function) > 0;
}

absl::Status Compare(std::string_view what, const TensorMap& actual, const TensorMap& expected) {
  if (actual.size() != expected.size()) return Finding(what, " differ in number");
  for (const auto& [name, want] : expected) {
    const Tensor& got = actual.at(name);
    if (Describe(got) != Describe(want) || got.has_elements() != want.has_elements() ||
        (want.has_elements() && Comparable(got) != Comparable(want))) {
      return Finding(what, " differ at ", Quoted(name), ": ", Describe(got), ", ", Describe(want));
    }
  }
  return absl::OkStatus();
}

// Checks that the engine holds `written` in place of the samples, and then undoes the writes.
absl::Status CheckAndResetStore(const Program& program, TensorMap written, bool may_differ) {
  runtime::Engine& engine = SharedEngine();
  written.insert(SampleResidents().begin(), SampleResidents().end());
  Program fetch;
  for (const auto& [name, tensor] : written) {
    fetch.steps.push_back({op::Load{name}, name});
    fetch.outputs.push_back({name});
  }
  // It fails if a tensor has expired already, or went to another namespace.
  const absl::StatusOr<Reply> held = runtime::Submit(engine, fetch);
  if (held.ok() && !may_differ && program.name_space == kDefaultNamespace) {
    RETURN_IF_ERROR(Compare("the residents", held->outputs, written));
  }
  for (const auto& [name, tensor] : written) {
    runtime::Delete(engine, {program.name_space, name}).wait();
  }
  return PutSamples(engine);
}

// As a reply in shared memory has them: bytes of 0 and 1.
TensorMap WithPlainBools(TensorMap tensors) {
  for (auto& [name, tensor] : tensors) {
    if (tensor.dtype != DType::kBool || !tensor.has_elements()) continue;
    const Tensor plain = *Tensor::Allocate(DType::kBool, tensor.shape);
    for (int64_t i = 0; i < plain.size(); ++i) {
      plain.elements<bool>()[i] = std::get<bool>(ElementAt(tensor, i));
    }
    tensor = plain;
  }
  return tensors;
}

// The inputs are aligned for their elements only, and some outputs do not fit the room.
absl::Status CheckLent(const Program& program, const TensorMap& expected) {
  DirtyMemory memory(0x3C);
  ops::Loan loan{.room = *memory.Allocate(16 * kKiB)};
  for (const auto& [name, input] : program.inputs) {
    if (input.size() == 0 || !input.has_elements()) continue;
    const int width = Width(input.dtype);
    ASSIGN_OR_RETURN(const Buffer lent, memory.Allocate(width + input.byte_size()));
    std::copy_n(input.buffer.data(), input.byte_size(), lent.data(width));
    loan.inputs[name] = lent.Part(width, input.byte_size());
  }
  const absl::StatusOr<Reply> reply = runtime::SubmitLent(SharedEngine(), program, loan);
  if (!reply.ok()) return Finding("a loan made it fail: ", reply.status().message());
  for (const auto& [name, lent] : loan.inputs) {
    if (std::equal(lent.data(), lent.data(lent.size()), program.inputs.at(name).buffer.data()))
      continue;
    return Finding("the lent input ", Quoted(name), " has changed");
  }
  return Compare("the lent outputs", WithPlainBools(reply->outputs), WithPlainBools(expected));
}

Verdict RunOnEngine(const Program& program, const absl::StatusOr<TensorMap>& expected,
                    const TensorMap& stored) {
  const absl::StatusOr<Reply> reply = runtime::Submit(SharedEngine(), program);
  const bool stores = Writes(program);
  const bool may_differ = HasGpu() && std::ranges::any_of(program.steps, MayDifferOnAGpu);
  if (stores) {
    RETURN_IF_ERROR(CheckAndResetStore(program, reply.ok() ? stored : TensorMap(), may_differ));
  }
  // Only the engine knows the rules for devices, namespaces and stores.
  const bool plain = !stores && program.device.empty() && program.name_space == kDefaultNamespace;
  if (plain && expected.ok()) {
    RETURN_IF_ERROR(Within("the engine refused a program that runs", reply.status()));
  }
  if (!reply.ok()) return Refusal(reply.status());
  if (may_differ || (!expected.ok() && reply->stats.from_shapes &&
                     std::ranges::any_of(program.outputs, &Output::unchecked))) {
    return Outcome::kAccepted;
  }
  if (!expected.ok()) return Finding("the engine missed: ", expected.status().message());
  RETURN_IF_ERROR(Compare("the outputs", reply->outputs, *expected));
  if (plain) RETURN_IF_ERROR(CheckLent(program, *expected));

  v1::ExecuteResponse response;
  const absl::Status encoded = proto::Encode(*reply, program.encoding, response);
  if (!encoded.ok()) return Refusal(encoded);
  RETURN_IF_ERROR(Within("the reply does not decode", proto::Decode(response).status()));
  return Outcome::kAccepted;
}

// A certain forecast is exact. One that guessed is a bound, but for what a smaller count changes: a
// selection of one element broadcasts, and so cannot be overwritten.
absl::Status CheckForecast(const ops::Plan& plan, const ops::Forecast& forecast) {
  Meter meter;
  TensorMap inputs = plan.program().inputs;
  for (auto& [name, input] : inputs) {
    if (input.buffer.size() == 0) continue;
    ASSIGN_OR_RETURN(Buffer copy, meter.Allocate(input.buffer.size()));
    std::copy_n(input.buffer.data(), copy.size(), copy.data());
    input.buffer = std::move(copy);
  }
  Impatient threads;
  const std::unique_ptr<kernels::Stream> stream = kernels::NewCpuStream(threads);
  ops::Context context(*stream, meter, meter);
  Shelf shelf(/*patchable=*/true);
  if (!ops::Execute(plan, plan.reads_store() ? TensorMap(inputs) : std::exchange(inputs, {}),
                    context, shelf)
           .ok()) {
    return absl::OkStatus();
  }
  constexpr int kLoneNumber = 16;  // Bytes. Beside next to no work, one number more is no fault.
  const double work = context.work_bytes();
  const bool is_true =
      forecast.certain
          ? meter.peak == forecast.worst_bytes && work == forecast.work_bytes
          : meter.peak >= forecast.least_bytes &&
                (!forecast.complete || (meter.peak <= 2 * forecast.worst_bytes &&
                                        work <= 2 * forecast.work_bytes + kLoneNumber));
  if (is_true) return absl::OkStatus();
  return Finding("the run held ", meter.peak, " bytes and worked on ", work, ", but the ",
                 forecast.certain ? "certain " : "", "forecast was ", forecast.least_bytes, " to ",
                 forecast.worst_bytes, " and ", forecast.work_bytes);
}

Verdict TryMessage(std::string_view bytes) {
  DirtyMemory memory(0xA5);
  const absl::StatusOr<Program> program = ReadProgram(bytes, memory);
  if (!program.ok()) return Refusal(program.status());
  const ops::Plan plan = *ops::Plan::Of(*program);

  Impatient threads;
  const std::unique_ptr<kernels::Stream> stream = kernels::NewCpuStream(threads);
  ops::Context context(*stream, memory, memory);
  Shelf shelf(/*patchable=*/false);
  const absl::StatusOr<ops::Executed> executed =
      ops::Execute(plan, program->inputs, context, shelf);
  if (!executed.ok()) {
    RETURN_IF_ERROR(Refusal(executed.status()).status());
    const Reason reason = ReasonOf(executed.status());
    if (reason == Reason::kMemoryLimit || reason == Reason::kCancelled) return Outcome::kRefused;
    return RunOnEngine(*program, executed.status(), shelf.stored);
  }

  ops::Holdings holdings;
  for (const auto& [name, tensor] : SampleResidents()) {
    holdings.residents[name] = {tensor.dtype, tensor.shape};
  }
  const absl::StatusOr<ops::Forecast> forecast =
      ops::Rehearse(plan, holdings, [](int64_t size) { return size; });
  RETURN_IF_ERROR(Within("the rehearsal refused a program that runs", forecast.status()));
  RETURN_IF_ERROR(CheckForecast(plan, *forecast));
  return RunOnEngine(*program, executed->outputs, shelf.stored);
}

}  // namespace

Verdict TryRequest(std::string_view bytes) {
  if (bytes.starts_with(kVerbatim)) return TryMessage(bytes.substr(1));
  Dice dice(bytes);
  const v1::ExecuteRequest request = RollRequest(dice);
  const Verdict verdict = TryMessage(request.SerializeAsString());
  return verdict.ok() ? verdict : Finding(verdict.status().message(), "\n", request);
}

Seeds RequestSeeds() {
  Seeds seeds;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const std::string rolls = Noise(160, seed);
    Dice dice(rolls);
    const std::string message = RollRequest(dice).SerializeAsString();
    seeds.push_back(seed % 4 == 0 && message.size() < kKiB ? kVerbatim + message : rolls);
  }
  return seeds;
}

}  // namespace tensift::fuzz
