// The ExecuteBidi calls that take parts of their inputs from UploadPart calls too.
//
// gRPC lets one stream have about 1 MiB on its way beyond the window that every stream starts with,
// and that window is memory outside any budget. So on a long link a caller makes many calls, and
// each reserves its message before it reads. They may begin before the upload has been admitted.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/rpc/call.h"

namespace tensift::proto {
class Assembler;
}

namespace tensift::rpc {

// Safe on any thread.
class Uploads {
 public:
  struct Upload {
    const uint64_t caller;  // Its identity's number.
    const runtime::Party party;
    std::mutex mutex;
    proto::Assembler* assembler = nullptr;  // Guarded by mutex. Only while it takes chunks.
  };

  // While this lives, parts find the call, if it has an upload id that no other has.
  class Opening {
   public:
    Opening(Uploads& uploads, const Call& call);
    Opening(const Opening&) = delete;
    Opening& operator=(const Opening&) = delete;
    ~Opening();

    // Parts that have come whole before this, or while it is null, are refused.
    void SendTo(proto::Assembler* assembler) const;

   private:
    Uploads& uploads_;
    const std::string& id_;
    std::shared_ptr<Upload> upload_;
  };

  // The one that has the call's upload id, and its token, or null.
  std::shared_ptr<Upload> Find(const Call& call) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Upload>, std::less<>> by_id_;  // Guarded by mutex_.
};

}  // namespace tensift::rpc
