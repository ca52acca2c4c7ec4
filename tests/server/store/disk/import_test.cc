#include "gtest/gtest.h"
#include "server/store/disk/import_dir.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"
#include "tests/scratch_folder.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ImportFolder, NamesEachMemberAndReportsWhatIsDamaged) {
  const ScratchFolder folder;
  const Tensor a = NoiseTensor(DType::kFloat32, {3});
  const Tensor b = NoiseTensor(DType::kBFloat16, {2});
  for (const char* name : {"broken.npy", "notes.txt", ".hidden.npy", ".git/x.npy", "scans/old"}) {
    folder.Write(name, "text");
  }
  ASSERT_THAT(WriteTensors(folder / "model.v2.safetensors", {{"w", a}, {"b", b}}), IsOk());
  ASSERT_THAT(WriteTensors(folder / "scans.npz", {{"raw", b}, {"a", a}, {"c", a}}), IsOk());
  ASSERT_THAT(WriteTensor(folder / "scans/a.NPY", a), IsOk());
  fs::create_symlink("scans/a.NPY", folder / "link.npy");
  const std::vector<std::string> before = folder.List();

  CappedAllocator allocator(100);
  const auto all = [](const std::string&) { return true; };
  std::vector<std::string> found;
  for (const auto& named : ImportDir::Open(folder / "")->LoadAll(allocator, all)) {
    found.push_back(named.ok() ? named->name + " " + Dump(named->tensor)
                               : named.status().ToString());
  }
  EXPECT_THAT(found,
              ElementsAre(HasSubstr("broken.npy: it is not a .npy"), "link " + Dump(a),
                          "model.v2/w " + Dump(a), "model.v2/b " + Dump(b), "scans/a " + Dump(a),
                          HasSubstr("member \"raw\": it holds raw 2-byte values"),
                          HasSubstr("has taken the name \"scans/a\""), "scans/c " + Dump(a)));
  EXPECT_EQ(allocator.asked, 4 * a.byte_size() + b.byte_size());
  EXPECT_EQ(folder.List(), before);
  EXPECT_THAT(ImportDir::Open(folder / "none"),
              IsRefused(Reason::kStorageFailed, "none: cannot list it: No such file"));
}

}  // namespace
}  // namespace tensift
