// Damage is reported by name and left alone, and never passes for an older version.

#include "tests/server/durable/on_disk.h"

namespace tensift::runtime {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

constexpr size_t kFrameBytes = 24 + 4096;  // Of SQLite's log, which has a header of 32.

class Damage : public OnDiskTest {
 protected:
  // Stops with all in its place, and nothing in the log.
  Image Settle() {
    EXPECT_THAT(journal().Close(), IsOk());
    Stop();
    return ReadImage(folder.path());
  }

  absl::Status StartOn(const Image& image) {
    Stop();
    WriteImage(image, folder.path());
    return Start();
  }

  // Where the last record of a log that has not yet started again ends.
  size_t EndOfLog() {
    const std::string log = folder.Read("tensift.db-wal");
    size_t end = 32;
    while (end + kFrameBytes <= log.size() && log.compare(end + 8, 8, log, 16, 8) == 0)
      end += kFrameBytes;
    return end;
  }
};

TEST_F(Damage, ToAnyByteOfATensorsFilesIsNoticedAndTheOthersLoad) {
  ASSERT_THAT(Write({{"t", Filled({70}, 1)}, {"u", large}}), IsOk());
  ASSERT_THAT(Write({{"t", SetItem(t, {Slice{1, {}}}, t[Slice{1, {}}] + 1)}}), IsOk());
  const Image sound = Settle();
  int files = 0;
  for (const auto& [name, whole] : sound) {
    if (name != FileOf("t") && !name.ends_with(".patch")) continue;
    ++files;
    const size_t member_name = whole.find("},\"t\":") + 3;  // Only other tools read it.
    for (size_t at = 0; at < whole.size(); at += at < 300 ? 1 : 37) {
      if (at == member_name && name == FileOf("t")) continue;
      Stop();
      std::string bytes = whole;
      bytes[at] ^= 1;
      folder.Write(name, bytes);
      ASSERT_THAT(Restart(), ElementsAre(Key("u"))) << name << at;
      EXPECT_THAT(TakeWarnings(), AllOf(HasSubstr("not loaded: tensor \"t\""), HasSubstr(name)));
      EXPECT_EQ(folder.Read(name), bytes);
    }
    fs::remove(folder / name);
    EXPECT_THAT(Restart(), ElementsAre(Key("u")));
    EXPECT_THAT(TakeWarnings(), AllOf(HasSubstr(name), HasSubstr("No such file")));
    folder.Write(name, whole);
    EXPECT_THAT(Restart(), ElementsAre(Key("t"), Key("u")));
  }
  EXPECT_EQ(files, 2);
}

TEST_F(Damage, AnywhereInTheCatalogIsHarmlessOrReported) {
  ASSERT_THAT(Write({{"t", large}, {"s", small}, {"gone", large}}), IsOk());
  ASSERT_THAT(Write({{"t", SetItem(t, {3}, 4)}}), IsOk());
  ASSERT_THAT(Remove("gone"), IsOk());
  const Contents truth = Read();
  const Image sound = Settle();
  const std::string& catalog = sound.at("tensift.db");
  int reported = 0;
  for (size_t at = 0; at < catalog.size(); ++at) {
    if (catalog[at] == 0) continue;
    Image image = sound;
    image["tensift.db"][at] ^= 4;
    const absl::Status started = StartOn(image);
    const Contents found = Read();
    EXPECT_THAT(found, testing::IsSubsetOf(truth)) << at;
    if (found == truth) continue;
    ++reported;
    EXPECT_THAT(started.ToString() + TakeWarnings(), HasSubstr("tensift.db")) << at;
    EXPECT_EQ(folder.Read(FileOf("t")), sound.at(FileOf("t"))) << at;
  }
  EXPECT_GT(reported, 100);
}

TEST_F(Damage, ToARowKeepsItsNameFromPassingForAFreeOneUntilAPut) {
  ASSERT_THAT(Write({{"t", small}}), IsOk());
  Image image = Settle();
  image["tensift.db"][image["tensift.db"].find("int322,3") + 5] = '3';
  const ScratchFolder imports;
  ASSERT_THAT(WriteTensor(imports / "t.npy", large), IsOk());
  WriteImage(image, folder.path());
  ASSERT_THAT(Start({.import_dir = imports.path()}), IsOk());
  EXPECT_THAT(TakeWarnings(), AllOf(HasSubstr("for tensor \"t\""), HasSubstr("not imported")));
  const auto is_withheld = IsRefused(Reason::kStorageFailed, "is damaged on the server's disk");
  EXPECT_THAT(Submit(engine(), Asking(t)), is_withheld);
  EXPECT_THAT(Write({{"t", small}}, {.if_absent = true}), is_withheld);
  EXPECT_THAT(Remove("t"), is_withheld);
  EXPECT_EQ(engine().Info().damaged_tensors, 1);

  ASSERT_THAT(Write({{"t", small}}), IsOk());
  EXPECT_EQ(engine().Info().damaged_tensors, 0);
  EXPECT_THAT(Restart(), ElementsAre(Key("t")));
  EXPECT_EQ(TakeWarnings(), "");
}

TEST_F(Damage, ToTheLastRecordDropsIt) {
  ASSERT_THAT(Write({{"t", large}, {"s", small}}), IsOk());
  const Contents before = Read();
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 1)}, {"s", Load("s") + 1}}), IsOk());
  Stop();
  fs::resize_file(folder / "tensift.db-wal", EndOfLog() - 100);
  EXPECT_EQ(Restart(), before);
  EXPECT_THAT(TakeWarnings(), AllOf(HasSubstr("is torn"), HasSubstr("tensor \"t\"")));
  EXPECT_EQ(Restart(), before);
  EXPECT_EQ(TakeWarnings(), "");
}

TEST_F(Damage, InTheMiddleOfTheLogWithholdsWhatWasWrittenSince) {
  ASSERT_THAT(Write({{"t", large}, {"other", large}}), IsOk());
  const size_t middle = EndOfLog() + 100;
  for (int i = 0; i < 3; ++i) ASSERT_THAT(Write({{"t", SetItem(t, {0}, i)}}), IsOk());
  Stop();
  Image image = ReadImage(folder.path());
  image["tensift.db-wal"][middle] ^= 1;
  ASSERT_THAT(StartOn(image), IsOk());
  EXPECT_THAT(TakeWarnings(), HasSubstr("has lost its last 3 records"));
  EXPECT_EQ(folder.Read("tensift.db-wal.kept-1"), image["tensift.db-wal"]);
  EXPECT_THAT(Restart(), ElementsAre(Key("other")));
  EXPECT_THAT(TakeWarnings(), HasSubstr("not loaded: tensor \"t\""));

  ASSERT_THAT(Write({{"t", small}}), IsOk());
  EXPECT_THAT(Restart(), ElementsAre(Key("other"), Key("t")));
  EXPECT_EQ(TakeWarnings(), "");
  EXPECT_EQ(Dump(ReadTensor(folder / (FileOf("t") + ".kept-1"), "t")), Dump(large));
}

TEST_F(Damage, ALostCatalogLeavesNoFileToPassForTheLatest) {
  ASSERT_THAT(Write({{"t", large}}), IsOk());
  ASSERT_THAT(Write({{"t", SetItem(t, {0}, 1)}}), IsOk());
  Image image = Settle();
  image.erase("tensift.db");
  image.erase("tensift.db-wal");
  EXPECT_THAT(StartOn(image), IsRefused(Reason::kBadFile, "tensift.db is missing"));
  EXPECT_EQ(ReadImage(folder.path()), image);

  image.erase("tensift.witness");  // Which is how an operator takes the files as they are.
  ASSERT_THAT(StartOn(image), IsOk());
  EXPECT_THAT(Read(), ElementsAre(Key("t")));
  EXPECT_THAT(TakeWarnings(), HasSubstr("the catalog did not list " + FileOf("t")));
}

TEST_F(Damage, NoWriteGoesToACatalogThatHasBeenRemoved) {
  ASSERT_THAT(Write({{"t", small}}), IsOk());
  const Contents before = Read();
  for (const char* name : {"tensift.db", "tensift.db-wal"}) {
    fs::rename(folder / name, folder / "elsewhere");
    EXPECT_THAT(Write({{"t", t + 1}}), IsRefused(Reason::kStorageFailed, "moved or removed"));
    EXPECT_EQ(Read(), before);
    fs::rename(folder / "elsewhere", folder / name);
  }
  EXPECT_THAT(Write({{"t", t + 1}}), IsOk());
}

TEST_F(Damage, AnOlderFileDoesNotPassForTheTensors) {
  ASSERT_THAT(Write({{"t", large}}), IsOk());
  const std::string older = Settle().at(FileOf("t"));
  Restart();
  ASSERT_THAT(Write({{"t", t + 1}}), IsOk());
  Settle();
  folder.Write(FileOf("t"), older);
  EXPECT_THAT(Restart(), IsEmpty());
  EXPECT_THAT(TakeWarnings(), HasSubstr("it is not the file that the catalog names"));
}

TEST_F(Damage, CopiesStrangersAndNewerFormatsAreReportedAndNeverOverwritten) {
  ASSERT_THAT(Write({{"t", large}}), IsOk());
  std::string newer = Settle().at(FileOf("t"));
  folder.Write("x.safetensors", newer);
  newer.replace(newer.find("format\":\"2") + 9, 1, "3");
  folder.Write(FileOf("u"), newer);
  ASSERT_THAT(WriteTensor(folder / "y.safetensors", small), IsOk());
  EXPECT_THAT(Restart(), ElementsAre(Key("t")));
  EXPECT_THAT(TakeWarnings(),
              AllOf(HasSubstr("whose file must be named"), HasSubstr("no saved tensor"),
                    HasSubstr("it is in format 3, and this server reads formats 1 to 2")));
  ASSERT_THAT(Write({{"u", large}}), IsOk());
  EXPECT_THAT(Restart(), ElementsAre(Key("t"), Key("u")));
  EXPECT_EQ(folder.Read(FileOf("u") + ".kept-1"), newer);
}

TEST_F(Damage, ASaveMendsAFileThatWentWhileTheServerRan) {
  ASSERT_THAT(Write({{"t", large}}), IsOk());
  for (int round = 0; round < 2; ++round) {
    ASSERT_THAT(journal().Tidy(), IsOk());
    fs::remove(folder / FileOf("t"));
    if (round == 1) ASSERT_THAT(Write({{"t", SetItem(t, {0}, 1)}}), IsOk());
    ASSERT_THAT(Save("t").get(), IsOk());
    const Contents before = Read();
    EXPECT_EQ(Restart(), before);
  }
}

}  // namespace
}  // namespace tensift::runtime
