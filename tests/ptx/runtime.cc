// The CUDA runtime's calls for cards, errors, memory, streams and events. One that is missing here
// fails to link.
#include "tests/ptx/runtime.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tensift::ptx {
namespace {

// An H100's architecture, and the oldest that the project supports, as a virtual GPU would offer
// it.
std::array<Card, 2>& Cards() {
  static auto* const cards =
      new std::array<Card, 2>{Card{}, Card{.architecture = 75, .has_memory_pools = false}};
  return *cards;
}

// Any card can copy to and from it.
Card& PinnedMemory() {
  static auto* const pinned = new Card;
  return *pinned;
}

thread_local int current_ordinal = 0;
thread_local Card* private_card = nullptr;
thread_local cudaError_t last_error = cudaSuccess;

Card& CardAt(int ordinal) { return private_card ? *private_card : Cards().at(ordinal); }

// Lets the host know that `event` is over. Returns whether it knew already.
bool Reach(const CUevent_st& event) {
  int64_t& over = event.progress->over;
  return std::exchange(over, std::max(over, event.number)) >= event.number;
}

cudaError_t Allocate(Card& card, void** memory, size_t bytes) {
  const size_t room = card.memory_bytes - card.memory.used_bytes();
  if (bytes > room || posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  card.memory.Add(std::memset(*memory, kRubbish, bytes), bytes);
  return cudaSuccess;
}

cudaError_t Free(Card& card, void* memory) {
  if (!card.memory.Remove(memory)) return cudaErrorInvalidValue;
  std::free(memory);
  return cudaSuccess;
}

cudaError_t IfPools(const Card& card) {
  return card.has_memory_pools ? cudaSuccess : cudaErrorNotSupported;
}

// Stricter than CUDA: a copy of no stated direction reaches only this card's and pinned memory.
cudaError_t Copy(Card& card, void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const std::lock_guard lock(PinnedMemory().mutex);
  const auto reaches = [&](const void* end) {
    return card.memory.Holds(end, bytes) || PinnedMemory().memory.Holds(end, bytes);
  };
  if (kind != cudaMemcpyDeviceToHost && !reaches(to)) return cudaErrorInvalidValue;
  if (kind != cudaMemcpyHostToDevice && !reaches(from)) return cudaErrorInvalidValue;
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

}  // namespace

Card& CurrentCard() { return CardAt(current_ordinal); }

UsingCard::UsingCard(Card& card) : before_(std::exchange(private_card, &card)) {}
UsingCard::~UsingCard() { private_card = before_; }

cudaError_t Report(cudaError_t error) { return error == cudaSuccess ? error : last_error = error; }

// NOLINTBEGIN(readability-identifier-naming): the parameters are CUDA's.
extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }

const char* cudaGetErrorName(cudaError_t error) {
  thread_local char name[32];
  std::snprintf(name, sizeof name, "error %d", error);
  return name;
}

const char* cudaGetErrorString(cudaError_t error) {
  Card& card = CurrentCard();
  const std::lock_guard lock(card.mutex);
  if (card.fault && card.fault->error == error) return card.fault->message.c_str();
  return error == cudaErrorMemoryAllocation ? "out of memory" : "the PTX runner refused a call";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = Cards().size();
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = current_ordinal;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(Cards())) return Report(cudaErrorInvalidDevice);
  current_ordinal = ordinal;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  const Card& card = CardAt(ordinal);
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "sm_%d PTX on the host, not a GPU",
                card.architecture);
  properties->totalGlobalMem = card.memory_bytes;
  properties->major = card.architecture / 10;
  properties->minor = card.architecture % 10;
  properties->memoryPoolsSupported = card.has_memory_pools;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*ordinal*/) {
  if (attribute != cudaDevAttrMultiProcessorCount && attribute != cudaDevAttrMaxGridDimX) {
    return Report(cudaErrorInvalidValue);
  }
  *value = attribute == cudaDevAttrMaxGridDimX ? INT32_MAX : 2;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return OnCard(nullptr, [&](Card& card) { return Allocate(card, memory, bytes); });
}

cudaError_t cudaFree(void* memory) {
  return OnCard(nullptr, [&](Card& card) { return Free(card, memory); });
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  const UsingCard pinned(PinnedMemory());
  return cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeHost(void* memory) {
  const UsingCard pinned(PinnedMemory());
  return cudaFree(memory);
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int ordinal) {
  *pool = reinterpret_cast<cudaMemPool_t>(&CardAt(ordinal));
  return Report(IfPools(CardAt(ordinal)));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return OnCard(nullptr, IfPools);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return OnCard(nullptr, IfPools); }

cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return OnCard(stream, [&](Card& card) {
    if (!card.has_memory_pools) return cudaErrorNotSupported;
    return Allocate(card, memory, reinterpret_cast<Card*>(pool) == &card ? bytes : SIZE_MAX);
  });
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return OnCard(stream, [&](Card& card) {
    return card.has_memory_pools ? Free(card, memory) : cudaErrorNotSupported;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return OnCard(stream, [&](Card& card) { return Copy(card, to, from, bytes, kind); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  return OnCard(stream, [&](Card& card) {
    if (!card.memory.Holds(memory, bytes)) return cudaErrorInvalidValue;
    std::memset(memory, value, bytes);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{&CurrentCard()};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  CurrentCard().while_waiting();
  return OnCard(stream, [&](Card&) {
    if (stream != nullptr) stream->progress->over = stream->progress->recorded;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t, unsigned /*flags*/) {
  return OnCard(stream, [](Card&) { return cudaSuccess; });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st{&CurrentCard()};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return OnCard(stream, [&](Card& card) {
    if (event->card != &card) return cudaErrorInvalidResourceHandle;
    if (stream != nullptr) *event = {&card, stream->progress, ++stream->progress->recorded};
    event->recorded = std::chrono::steady_clock::now();
    return cudaSuccess;
  });
}

// The work is over, but unless the host has waited for it, the first to ask is told that it is not.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return OnCard(nullptr, [&](Card&) { return Reach(*event) ? cudaSuccess : cudaErrorNotReady; });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  CurrentCard().while_waiting();
  return OnCard(nullptr, [&](Card&) {
    Reach(*event);
    return cudaSuccess;
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count();
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace tensift::ptx
