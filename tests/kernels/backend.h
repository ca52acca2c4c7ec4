// The back end under test. Each back end's test program links one definition.
#pragma once

#include <memory>

#include "kernels/stream.h"

namespace tensift {

// Null if this machine has no such device; the test then skips.
std::unique_ptr<kernels::Stream> NewTestStream();

}  // namespace tensift
