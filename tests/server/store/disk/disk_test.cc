#include "core/text/literal.h"
#include "gtest/gtest.h"
#include "server/store/disk/data_dir.h"
#include "server/store/disk/import_dir.h"
#include "server/store/disk/saved_file.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"
#include "tests/scratch_folder.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;

constexpr std::chrono::system_clock::time_point kExpiry(std::chrono::milliseconds(4102444800123));

std::string Summary(const SavedTensor& saved) {
  return absl::StrCat(saved.name_space, " ", saved.name, " ", saved.version, " ",
                      saved.expiry ? saved.expiry->time_since_epoch().count() : -1, " ",
                      Dump(saved.tensor));
}

class DataFolder : public testing::Test {
 protected:
  // Opens the folder as a new server would. Returns each tensor's Summary, or each error.
  std::vector<std::string> Restart(Allocator& allocator = Heap()) {
    dir.reset();
    dir = DataDir::Open(folder.path()).value();
    const auto loaded = dir->LoadAll(allocator).value();
    std::vector<std::string> found;
    found.reserve(loaded.size());
    for (const auto& saved : loaded) {
      found.push_back(saved.ok() ? Summary(*saved) : saved.status().ToString());
    }
    return found;
  }

  std::string Save(const SavedTensor& saved) {
    EXPECT_THAT(dir->Save(saved), IsOk());
    return Summary(saved);
  }

  const ScratchFolder folder;
  std::unique_ptr<DataDir> dir = DataDir::Open(folder.path()).value();
  const SavedTensor first{"default", "t", 17, kExpiry, NoiseTensor(DType::kInt32, {2, 3})};
  const SavedTensor second{"default", "t", 18, {}, NoiseTensor(DType::kFloat64, {500})};
  const std::string file = SavedFileName("default", "t");
};

TEST_F(DataFolder, BringsBackEveryKindOfTensor) {
  std::vector<std::string> saved;
  saved.reserve(kAllDTypes.size());
  for (DType dtype : kAllDTypes) {
    saved.push_back(Save({"a", std::string(Name(dtype)), 1, kExpiry, NoiseTensor(dtype, {2, 3})}));
  }
  saved.push_back(Save({"b", "0-d", INT64_MAX, {}, NoiseTensor(DType::kComplex128, {})}));
  saved.push_back(Save({"b", "empty", 3, {}, NoiseTensor(DType::kInt8, {0, 3})}));
  saved.push_back(Save({"b", "mask", 4, {}, NoiseTensor(DType::kBool, {3, 99'999})}));
  EXPECT_THAT(Restart(), UnorderedElementsAreArray(saved));
}

TEST_F(DataFolder, KeepsTheLastSaveAndForgetsWhatWasDeleted) {
  Save(first);
  Save(second);
  EXPECT_THAT(Restart(), ElementsAre(Summary(second)));
  Save(first);
  EXPECT_THAT(dir->Delete("other", "t"), IsOk());
  EXPECT_THAT(Restart(), ElementsAre(Summary(first)));
  EXPECT_THAT(dir->Delete("default", "t"), IsOk());
  EXPECT_THAT(Restart(), IsEmpty());
  EXPECT_THAT(folder.List(), ElementsAre("tensift.lock"));
}

TEST_F(DataFolder, GivesEveryNameAFileOfItsOwnInsideIt) {
  const std::string slashes(255, '/');
  std::vector<std::string> saved;
  for (const std::string& name_space : {std::string(".."), std::string(64, '.')}) {
    for (const std::string& name :
         std::vector<std::string>{"..", "../../x", "/x", "X", "x", "\"é\\", "__metadata__",
                                  slashes + "a", slashes + "b"}) {
      saved.push_back(Save({name_space, name, 1, {}, first.tensor}));
    }
  }
  EXPECT_THAT(Restart(), UnorderedElementsAreArray(saved));
  for (const std::string& name : folder.List()) {
    if (name == "tensift.lock") continue;
    EXPECT_THAT(name, testing::MatchesRegex("\\w{1,48}-\\w{1,48}-[0-9a-f]{32}\\.safetensors"));
  }
}

TEST_F(DataFolder, IsCreatedAndHasOneOwner) {
  EXPECT_THAT(DataDir::Open(folder.path()),
              IsRefused(Reason::kStorageFailed, "another server is using it"));
  EXPECT_THAT(DataDir::Open(folder / "new/deep/"), IsOk());
  EXPECT_THAT(DataDir::Open(folder.Write("plain", "")),
              IsRefused(Reason::kStorageFailed, "plain: cannot write in it: Not a directory"));
  EXPECT_THAT(DataDir::Open(""), IsRefused(Reason::kStorageFailed, "No such file"));
}

TEST_F(DataFolder, RemovesOnlyWhatAnInterruptedSaveLeft) {
  Save(first);
  folder.Write("notes.part", "an operator's");
  const OutputFile interrupted = OutputFile::Create(folder / file).value();
  EXPECT_THAT(Restart(), ElementsAre(Summary(first)));
  EXPECT_THAT(folder.List(), ElementsAre(file, "notes.part", "tensift.lock"));
}

TEST_F(DataFolder, NoticesAnyWrongByteAndLoadsTheOthers) {
  Save(first);
  const std::string sound = Save({"default", "u", 1, {}, first.tensor});
  const std::string whole = folder.Read(file);
  const size_t member_name = whole.find("},\"t\":") + 3;  // Only other tools read it.
  for (size_t at = 0; at < whole.size(); ++at) {
    if (at == member_name) continue;
    std::string bytes = whole;
    bytes[at] ^= 1;
    folder.Write(file, bytes);
    EXPECT_THAT(Restart(), ElementsAre(HasSubstr(file + ": "), sound)) << at;
    EXPECT_EQ(folder.Read(file), bytes);
  }
}

TEST_F(DataFolder, SetsAsideWhatItCouldNotLoad) {
  Save(first);
  const std::string sound = folder.Read(file);
  std::string newer = sound;
  newer.replace(newer.find("format\":\"1") + 9, 1, "2");
  folder.Write(file, newer);
  EXPECT_THAT(Restart(),
              ElementsAre(HasSubstr("it is in format 2, and this server reads format 1")));
  Save(second);
  EXPECT_THAT(Restart(), ElementsAre(Summary(second)));

  folder.Write(file, sound);
  CappedAllocator small(8);
  EXPECT_THAT(Restart(small), ElementsAre(HasSubstr("no room for 24 bytes")));
  EXPECT_THAT(dir->Delete("default", "t"), IsOk());
  EXPECT_THAT(Restart(), IsEmpty());
  EXPECT_EQ(folder.Read(file + ".kept-1"), newer);
  EXPECT_EQ(folder.Read(file + ".kept-2"), sound);
}

TEST_F(DataFolder, ReportsCopiesAndStrangers) {
  Save(first);
  fs::copy(folder / file, folder / "x.safetensors");
  ASSERT_THAT(WriteTensor(folder / "y.safetensors", first.tensor), IsOk());
  EXPECT_THAT(Restart(),
              ElementsAre(Summary(first), HasSubstr("was renamed"), HasSubstr("no saved tensor")));
}

TEST_F(DataFolder, KeepsTheOldFileWhenASaveFails) {
  Save(first);
  const absl::Status status = [&] {
    const FileSizeLimit limit(1000);
    return dir->Save(second);
  }();
  EXPECT_THAT(status, IsRefused(Reason::kDiskFull, "saving \"t\": cannot write it"));
  EXPECT_THAT(folder.List(), ElementsAre(file, "tensift.lock"));
  EXPECT_THAT(Restart(), ElementsAre(Summary(first)));
  fs::remove_all(folder.path());
  EXPECT_THAT(dir->Save(second), IsRefused(Reason::kStorageFailed, "No such file"));
}

TEST_F(DataFolder, LoadsFormat1) {
  fs::copy(FORMAT_1_DIR, folder.path());
  EXPECT_THAT(
      Restart(),
      UnorderedElementsAre(
          Summary(
              {"default", "points", 7, {}, *ParseTensor("[[1, 2.5], [-3, 4]]", DType::kFloat32)}),
          Summary({"default", "mask", 8, kExpiry, *ParseTensor("[True, False, True]")}),
          Summary({"team.a", "waves/é", 9, {}, *ParseTensor("[1+2j, 4-3j]")})));
}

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
