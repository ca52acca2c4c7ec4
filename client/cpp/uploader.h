// Cuts an upload into chunks for its stream. On a long link one stream moves about 1 MiB in a round
// trip, so the last chunks travel meanwhile as *parts*, each in an UploadPart call.
#pragma once

#include <cstdint>
#include <list>
#include <set>
#include <string>
#include <vector>

#include "client/cpp/call.h"

namespace tensift {

class Connection::Uploader {
 public:
  // Gives `context` the header that parts need.
  Uploader(Call& call, const TensorMap& inputs, grpc::ClientContext& context);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  ~Uploader();

  // The stream's next chunk, or false once all have arrived one way or the other.
  bool Next(v1::Chunk& chunk);
  // Call it when the stream has taken that chunk.
  void Sent();

 private:
  using Clock = Pace::Clock;

  struct Piece {
    const std::string* name;
    int64_t offset;
    Buffer bytes;
  };
  struct Part;

  void Probe();
  void SendParts();
  void SettleParts();
  void Deliver(size_t piece);

  Call& call_;
  Pace& pace_;
  std::string id_;  // Empty if the upload takes no parts.
  std::vector<Piece> pieces_;
  std::set<size_t> unsent_;  // Neither delivered nor on their way.
  size_t front_ = 0;         // The stream has had all before this one.
  bool front_was_unsent_ = false;
  bool has_strays_ = false;
  std::list<Part> parts_;
  std::list<Part> probe_;  // One call, or none.
  int64_t most_parts_;
  Progress progress_;
  int64_t whole_pieces_ = 0;  // That have been delivered.
  Clock::time_point began_ = Clock::now();
  Clock::time_point chunk_began_ = began_;
};

}  // namespace tensift
