// Runs the operation suite's programs on $TENSIFT_TEST_DEVICE of the server at
// $TENSIFT_TEST_SERVER.
#include <cstdlib>
#include <utility>

#include "client/cpp/connection.h"
#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

const char* const kAddress = std::getenv("TENSIFT_TEST_SERVER");
const char* const kDevice = std::getenv("TENSIFT_TEST_DEVICE");

}  // namespace

void OperationTest::SetUp() {
  ASSERT_TRUE(kAddress && kDevice) << "set TENSIFT_TEST_SERVER and TENSIFT_TEST_DEVICE";
}

absl::StatusOr<TensorMap> OperationTest::Execute(Program program) {
  // A Client would pack and unpack every bool, and the suite checks their bytes.
  static const auto connection = Connection::Open({.address = kAddress}).value();
  program.device = kDevice;
  const auto as_sent = [](Reply&) { return absl::OkStatus(); };
  ASSIGN_OR_RETURN(Reply reply, connection->Execute(program, {}, as_sent));
  EXPECT_THAT(reply.stats.device, testing::StartsWith(kDevice));
  return std::move(reply.outputs);
}

}  // namespace tensift::ops
