// The messages of an upload, put together by an Assembler and, beside it, by appending to strings.

#include "proto/chunks.h"

#include <map>

#include "core/program/uses.h"
#include "proto/service_codec.h"
#include "proto/tensor_codec.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/dice.h"
#include "tests/sample_tensors.h"

namespace tensift::fuzz {
namespace {

// Each message follows a byte that gives its length.
std::string Framed(const v1::ExecuteBidiRequest& part) {
  return static_cast<char>(part.ByteSizeLong()) + part.SerializeAsString();
}

// Three inputs, of which the program reads some. Their chunks alternate, and a few are wrong.
std::string RollUpload(Dice& dice) {
  v1::ExecuteBidiRequest part;
  std::map<std::string, Tensor> headers;
  std::map<std::string, int64_t> left;
  for (const char* name : {"a", "b", "c"}) {
    Tensor& tensor = headers[name];
    tensor.bit_packed = dice.OneIn(3);
    if (!tensor.bit_packed)
      tensor.dtype = proto::DecodeDType(1 + dice.Below(v1::Dtype_MAX)).value();
    tensor.shape = {dice.Below(tensor.bit_packed ? 200 : 12), dice.Below(4)};
    left[name] = tensor.byte_size();
    proto::EncodeHeader(tensor, (*part.mutable_program()->mutable_inputs())[name]);
    v1::Output& output = *part.mutable_program()->add_outputs();
    output.set_name(name);
    output.set_shape_only(dice.OneIn(4));
  }
  std::string upload = Framed(part);
  while (!left.empty() && !dice.rest().empty()) {
    const auto next = std::next(left.begin(), dice.Below(std::ssize(left)));
    const int64_t whole = dice.Below(14) * Width(headers[next->first].dtype);
    const int64_t size = dice.OneIn(64) ? dice.Below(200) : std::min(whole, next->second);
    part.mutable_chunk()->set_name(dice.OneIn(128) ? "stray" : next->first);
    part.mutable_chunk()->set_data(Noise(size, dice.Below(256)));
    upload += Framed(part);
    next->second -= size;
    if (next->second <= 0 || dice.OneIn(64)) left.erase(next);
  }
  return upload;
}

using Sent = std::map<std::string, std::string, std::less<>>;

absl::StatusOr<TensorMap> Assemble(std::string_view upload, Sent& sent) {
  Dice frames(upload);
  v1::ExecuteBidiRequest part;
  RETURN_IF_ERROR(Receive(frames.Take(frames.Below(256)), part));
  ASSIGN_OR_RETURN(Program program,
                   proto::Decode(part.program(), proto::Elements::kInChunks, Limits()));
  const auto reads = CountReads(program);
  DirtyMemory memory(0xFF);
  proto::Assembler assembler("input");
  for (auto& [name, input] : program.inputs) {
    if (reads.contains(name) && input.size() > 0) {
      ASSIGN_OR_RETURN(input.buffer, memory.Allocate(input.buffer_size()));
    }
    const v1::Tensor& message = part.program().inputs().at(name);
    RETURN_IF_ERROR(assembler.Expect(name, message, input));
    const bool listed = message.data().empty() && proto::CarriesElements(message);
    sent[name] = listed && input.has_elements() ? BytesOf(input) : std::string(message.data());
  }
  while (!frames.rest().empty()) {
    RETURN_IF_ERROR(Receive(frames.Take(frames.Below(256)), part));
    RETURN_IF_ERROR(assembler.Add(part.chunk()));
    sent[part.chunk().name()] += std::string(part.chunk().data());
  }
  RETURN_IF_ERROR(assembler.Finish());
  return std::move(program.inputs);
}

Verdict TryUpload(std::string_view upload) {
  Sent sent;
  const absl::StatusOr<TensorMap> inputs = Assemble(upload, sent);
  if (!inputs.ok()) return Refusal(inputs.status());
  if (sent.size() != inputs->size()) return Finding("a stray chunk was taken");

  Sent echoed;
  v1::Chunk chunk;
  for (proto::Splitter splitter(*inputs); !splitter.done();) {
    splitter.Next(chunk);
    echoed[chunk.name()] += std::string(chunk.data());
  }
  for (const auto& [name, input] : *inputs) {
    if (!input.has_elements()) continue;
    std::string& bytes = sent[name];
    if (std::ssize(bytes) != input.byte_size()) return Finding("the wrong length was taken");
    if (input.bit_packed && input.size() % 8 != 0) {
      bytes.back() = static_cast<char>(bytes.back() & ((1 << input.size() % 8) - 1));
    }
    if (echoed[name] != bytes) return Finding(Quoted(name), " came back changed");
    bytes.resize(input.buffer_size());
    if (std::string_view(input.buffer.data<char>(), bytes.size()) != bytes) {
      return Finding(Quoted(name), " has spare bits set");
    }
  }
  return Outcome::kAccepted;
}

}  // namespace

Verdict TryChunks(std::string_view bytes) {
  Dice dice(bytes);
  return TryUpload(bytes.starts_with(kVerbatim) ? bytes.substr(1) : RollUpload(dice));
}

Seeds ChunkSeeds() {
  Seeds seeds;
  for (unsigned seed = 0; seed < 100; ++seed) {
    const std::string rolls = Noise(200, seed);
    Dice dice(rolls);
    seeds.push_back(seed % 2 == 0 ? kVerbatim + RollUpload(dice) : rolls);
  }
  return seeds;
}

}  // namespace tensift::fuzz
