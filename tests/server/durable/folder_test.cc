// What a data folder keeps, and the files that it has.

#include <chrono>
#include <thread>

#include "core/text/literal.h"
#include "tests/server/durable/on_disk.h"

namespace tensift::runtime {
namespace {

using std::chrono::milliseconds;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

void Await(const std::function<bool()>& holds) {
  while (!holds()) std::this_thread::sleep_for(milliseconds(5));
}

class DataFolder : public OnDiskTest {
 protected:
  // All but the four that every folder has.
  std::vector<std::string> Files() {
    EXPECT_THAT(journal().Tidy(), IsOk());
    std::vector<std::string> names = folder.List();
    std::erase_if(names, [](const std::string& name) { return name.starts_with("tensift."); });
    return names;
  }

  int64_t VersionOf(const std::string& name) { return engine().store().Find(Named(name))->version; }

  std::string DumpOf(const Program& program) {
    return Dump(Submit(engine(), program).value().outputs.begin()->second);
  }

  void Open(const char* fixture) {
    Stop();
    WriteImage(ReadImage(std::filesystem::path(FIXTURES) / fixture), folder.path());
    ASSERT_THAT(Start(), IsOk());
    EXPECT_EQ(TakeWarnings(), "");
  }
};

TEST_F(DataFolder, BringsBackEveryKindOfTensor) {
  std::map<std::string, Expr> all;
  for (const DType dtype : kAllDTypes) {
    for (const Shape& shape : {Shape{}, {0, 3}, {2, 3}, {3, 999}}) {
      all.emplace(absl::StrCat(dtype, FormatShape(shape)), NoiseTensor(dtype, shape));
    }
  }
  ASSERT_THAT(Write(all, {.ttl = std::chrono::hours(1)}), IsOk());
  const Contents before = Read();
  EXPECT_EQ(before.size(), all.size());
  EXPECT_EQ(Restart(), before);
  for (const auto& [name, tensor] : all) ASSERT_THAT(Save(name).get(), IsOk());
  EXPECT_EQ(Files().size(), all.size());
  EXPECT_EQ(Restart(), before);
  for (const auto& [name, tensor] : all) ASSERT_THAT(Remove(name), IsOk());
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_THAT(Restart(), IsEmpty());
}

TEST_F(DataFolder, GivesEveryNameAFileOfItsOwnInsideIt) {
  const std::string slashes(255, '/');
  for (const std::string& name :
       std::vector<std::string>{"..", "../../x", "/x", "X", "x", "\"é\\", "';--", "__metadata__",
                                slashes + "a", slashes + "b"}) {
    ASSERT_THAT(Write({{name, large}}), IsOk());
  }
  const Contents before = Read();
  EXPECT_EQ(Restart(), before);
  EXPECT_EQ(Files().size(), 10);
  EXPECT_THAT(Files(),
              testing::Each(testing::MatchesRegex("default-\\w{1,48}-[0-9a-f]{32}\\.safetensors")));
}

TEST_F(DataFolder, IsCreatedAndHasOneOwner) {
  const auto open = [](const std::filesystem::path& path) {
    return store::Folder::Open(path, std::filesystem::perms::all);
  };
  EXPECT_THAT(open(folder.path()), IsRefused(Reason::kStorageFailed, "another server is using it"));
  EXPECT_THAT(open(folder / "new/deep/"), IsOk());
  EXPECT_THAT(
      open(folder.Write("plain", "")),
      IsRefused(Reason::kStorageFailed, "cannot write tensift.lock in it: Not a directory"));
}

TEST_F(DataFolder, LosesOnlyWhatAnInterruptedWriteLeft) {
  Stop();
  for (const char* name : {"notes.part", "tensift-1.staged", "tensift-2.patch"})
    folder.Write(name, "text");
  const OutputFile interrupted = OutputFile::Create(folder / FileOf("t")).value();
  EXPECT_THAT(Restart(), IsEmpty());
  EXPECT_THAT(Files(), ElementsAre("notes.part"));
}

TEST_F(DataFolder, KeepsTheFileOfASavedTensorUpToItsLastSave) {
  ASSERT_THAT(Write({{"t", small}}), IsOk());
  EXPECT_THAT(Files(), IsEmpty());
  ASSERT_THAT(Save("t").get(), IsOk());
  ASSERT_THAT(Write({{"t", t + 1}}), IsOk());
  EXPECT_THAT(Files(), ElementsAre(FileOf("t")));
  EXPECT_EQ(Save("t").get()->saved_version, VersionOf("t"));
  EXPECT_EQ(Dump(ReadTensor(folder / FileOf("t"), "t")), DumpOf(Asking(t)));
}

TEST_F(DataFolder, ATransientTensorStaysSoUntilItIsReplacedOrSaved) {
  for (const char* name : {"t", "replaced", "saved"}) {
    ASSERT_THAT(Write({{name, large}}), IsOk());
    ASSERT_THAT(Write({{name, large}}, {.transient = true}), IsOk());
  }
  // That the request reads the old "replaced" too does not make the new one transient.
  ASSERT_THAT(Write({{"t", t + 1}, {"replaced", small}, {"made", Load("replaced") * 2}}), IsOk());
  ASSERT_THAT(Save("saved").get(), IsOk());
  ASSERT_THAT(Write({{"saved", Load("saved") + 1}}), IsOk());
  const Contents before = Read();
  EXPECT_THAT(before, ElementsAre(Key("made"), Key("replaced"), Key("saved")));
  EXPECT_EQ(Restart(), before);
  EXPECT_THAT(Files(), ElementsAre(FileOf("made"), FileOf("saved")));
}

TEST_F(DataFolder, RepeatsNoVersionThoughTheClockIsBehind) {
  engine().store().versions().Pass(int64_t{1} << 52);  // As if it had been 2112.
  ASSERT_THAT(Write({{"t", small}}), IsOk());
  ASSERT_THAT(Remove("t"), IsOk());
  for (int restart = 0; restart < 2; ++restart) {
    ASSERT_THAT(Write({{"t", small}}, {.transient = true}), IsOk());
    const int64_t last = VersionOf("t");
    Restart();
    ASSERT_THAT(Write({{"t", small}}, {.transient = true}), IsOk());
    EXPECT_GT(VersionOf("t"), last);
  }
}

TEST_F(DataFolder, FoldsPatchesOnceTheyOutweighTheirTensor) {
  OnDisk server(kTiny);
  ASSERT_THAT(server.Start(), IsOk());
  ASSERT_THAT(server.Write({{"t", large}, {"s", small}}), IsOk());
  for (int i = 0; i < 300; ++i) {
    ASSERT_THAT(server.Write({{"t", SetItem(t, {i % 100}, i)}, {"s", SetItem(Load("s"), {0}, i)}}),
                IsOk());
    ASSERT_LE(server.journal().rows().Find(Named("t"))->patches, 6);
    ASSERT_EQ(server.journal().rows().Find(Named("s"))->patches, 1);
  }
  Await([&] { return !server.journal().Overgrown(); });
  ASSERT_THAT(server.journal().Tidy(), IsOk());
  for (const store::Row& row : server.journal().rows().All()) {
    EXPECT_THAT(server.journal().TakeTurn()->ReadPatches(row.id, 0, row.base.version).value(),
                IsEmpty());
  }
  const Contents before = server.Read();
  EXPECT_EQ(server.Restart(), before);
}

TEST_F(DataFolder, ForgetsWhatExpiresWhileItRunsOrIsStopped) {
  ASSERT_THAT(Write({{"t", large}, {"s", small}}, {.ttl = milliseconds(1)}), IsOk());
  Await([&] { return journal().rows().All().empty(); });
  ASSERT_THAT(Write({{"t", large}}, {.ttl = milliseconds(50)}), IsOk());
  Stop();
  std::this_thread::sleep_for(milliseconds(60));
  EXPECT_THAT(Restart(), IsEmpty());
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(DataFolder, KeepsARenewalThatCommitsAfterTheOldExpiry) {
  ASSERT_THAT(Write({{"t", large}}, {.ttl = milliseconds(2000)}), IsOk());
  const auto outlast_the_expiry = [&](const TensorMap&) {
    Await([&] { return !engine().store().Find(Named("t")).ok(); });
    std::this_thread::sleep_for(milliseconds(200));
    return absl::OkStatus();
  };
  ASSERT_THAT(Submit(engine(), Storing({{"t", t}}, {.ttl = milliseconds(0)}), outlast_the_expiry),
              IsOk());
  const Contents before = Read();
  EXPECT_THAT(before, Contains(Key("t")));
  EXPECT_EQ(Restart(), before);
}

TEST_F(DataFolder, OpensFormat1AndLeavesItsFilesAsTheyAre) {
  Open("format1");
  EXPECT_THAT(
      Read(),
      ElementsAre(
          testing::Pair("mask", "version 8 until 4102444800123: bool (3,) 010001"),
          testing::Pair("points", "version 7 until 0: " +
                                      Dump(ParseTensor("[[1, 2.5], [-3, 4]]", DType::kFloat32)))));
  Program waves = Asking(Load("waves/é"));
  waves.name_space = "team.a";
  EXPECT_EQ(DumpOf(waves), Dump(ParseTensor("[1+2j, 4-3j]")));
  ASSERT_THAT(Write({{"points", Load("points") * 2}}), IsOk());
  const Contents before = Read();
  EXPECT_EQ(Restart(), before);
  for (const auto& [name, bytes] : ReadImage(FIXTURES "/format1"))
    EXPECT_EQ(folder.Read(name), bytes);
}

// The folder of a server that was killed. format2.py beside it made the requests.
TEST_F(DataFolder, OpensFormat2) {
  Open("format2");
  const auto equals = [](std::string_view literal, DType dtype) {
    return Dump(ParseTensor(literal, dtype));
  };
  EXPECT_THAT(Read(), ElementsAre(Key("large"), Key("mask"), Key("saved")));
  EXPECT_THAT(Read().at("mask"),
              testing::MatchesRegex("version [0-9]+ until [0-9]{13}: bool .3,. 010001"));
  EXPECT_EQ(DumpOf(Asking(Load("saved"))),
            equals("[[-1, 9, 0], [3, 9, 0], [-1, 9, 7]]", DType::kInt16));
  EXPECT_EQ(DumpOf(Asking(Load("large")[Slice{{}, 3}])), equals("[0, 1, 1]", DType::kUInt8));
  EXPECT_EQ(DumpOf(Asking(CountNonzero(Load("large")))), equals("139999", DType::kInt64));
}

}  // namespace
}  // namespace tensift::runtime
