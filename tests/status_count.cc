// Copies of an absl::Status share their text, and the last to go frees it. The prebuilt library
// counts them where ThreadSanitizer cannot see, so it would take that free for a race with the
// other threads' reads. This definition replaces the library's, and lets it see the order.

#include "absl/status/status.h"

void absl::status_internal::StatusRep::Unref() const {
  if (ref_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}
