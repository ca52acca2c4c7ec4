// The CUDA runtime's calls that register and launch kernels, most of which nvcc writes itself.
#include <fatbinary_section.h>

#include <deque>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/ptx/runtime.h"
#include "tests/readable_name.h"

namespace tensift::ptx {
namespace {

// One source file's device code. It must have been compiled to PTX, with --no-compress.
class Module {
 public:
  explicit Module(const __fatBinC_Wrapper_t& wrapper)
      // A header of two words, the second of which is the size of the rest.
      : bytes_(reinterpret_cast<const char*>(wrapper.data + 2), wrapper.data[1]) {}

  std::string_view TextFor(int architecture) const {
    const size_t target = bytes_.find(absl::StrCat(".target sm_", architecture, "\n"));
    if (target == std::string_view::npos) return "";
    return &bytes_[bytes_.rfind(".version", target)];  // It ends with a zero.
  }

  // Parses all the kernels at once, so that unknown PTX is found even in one that never runs.
  const absl::StatusOr<std::map<std::string, Code>>& KernelsFor(int architecture) {
    const std::lock_guard lock(mutex_);
    const auto [kernels, is_new] = kernels_.try_emplace(architecture);
    if (is_new) kernels->second = Parse(TextFor(architecture));
    return kernels->second;
  }

 private:
  const std::string_view bytes_;
  std::mutex mutex_;  // Guards `kernels_`.
  std::map<int, absl::StatusOr<std::map<std::string, Code>>> kernels_;
};

// Filled before main starts.
struct Registry {
  std::deque<Module> modules;
  std::map<const void*, std::pair<Module*, std::string>> kernels;  // By the host's stub.
};

Registry& Registered() {
  static auto* const registry = new Registry;
  return *registry;
}

// Calls `use` with the code of `stub` for the current card.
cudaError_t WithCode(const void* stub, cudaStream_t stream, auto use) {
  return OnCard(stream, [&](Card& card) {
    const auto& [module, name] = Registered().kernels.at(stub);
    const auto& kernels = module->KernelsFor(card.architecture);
    if (!kernels.ok()) {
      card.fault = {cudaErrorInvalidPtx, std::string(kernels.status().message())};
      return cudaErrorInvalidPtx;
    }
    const auto code = kernels->find(name);
    return code == kernels->end() ? cudaErrorNoKernelImageForDevice : use(card, code->second);
  });
}

cudaError_t Run(const cudaLaunchConfig_t& config, const void* stub, void** arguments) {
  return WithCode(stub, config.stream, [&](Card& card, const Code& code) {
    constexpr size_t kMaxSharedBytes = 48 * 1024;
    const dim3 grid = config.gridDim;
    const dim3 block = config.blockDim;
    if (grid.y * grid.z * block.y * block.z != 1) return cudaErrorNotSupported;
    if (grid.x == 0 || grid.x > INT32_MAX || block.x == 0 ||
        std::cmp_greater(block.x, code.max_threads) ||
        code.shared_bytes + config.dynamicSmemBytes > kMaxSharedBytes) {
      return cudaErrorInvalidConfiguration;
    }
    const Launch launch{grid.x, block.x, static_cast<int>(config.dynamicSmemBytes), arguments};
    Counts* const counts = card.counts ? &card.counts->emplace_back(code.name) : nullptr;
    card.fault = RunGrid(code, launch, card.memory, counts);
    if (card.fault) absl::StrAppend(&card.fault->message, ", in ", ReadableName(code.name));
    return cudaSuccess;
  });
}

// What stood between <<< and >>>.
thread_local cudaLaunchConfig_t pushed;

}  // namespace

std::vector<std::string_view> ModulesFor(int architecture) {
  std::vector<std::string_view> texts;
  texts.reserve(Registered().modules.size());
  for (const Module& module : Registered().modules) texts.push_back(module.TextFor(architecture));
  return texts;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
extern "C" {

Module* __cudaRegisterFatBinary(const __fatBinC_Wrapper_t* wrapper) {
  return &Registered().modules.emplace_back(*wrapper);
}

void __cudaRegisterFunction(Module* module, const void* stub, const char* name) {
  Registered().kernels[stub] = {module, name};
}

void __cudaRegisterVar() {}
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
char __cudaInitModule() { return 1; }

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed = {grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared,
                                       cudaStream_t* stream) {
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *shared = pushed.dynamicSmemBytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                               size_t shared, cudaStream_t stream) {
  return Run({grid, block, shared, stream}, stub, arguments);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  return Run(*config, stub, arguments);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return WithCode(stub, nullptr, [&](const Card& card, const Code& code) {
    *attributes = {};
    attributes->sharedSizeBytes = code.shared_bytes;
    attributes->maxThreadsPerBlock = code.max_threads;
    attributes->ptxVersion = attributes->binaryVersion = card.architecture;
    return cudaSuccess;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  *blocks = 2;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace tensift::ptx
