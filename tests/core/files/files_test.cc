#include "core/files/files.h"

#include <sys/stat.h>

#include <string>
#include <vector>

#include "core/text/literal.h"
#include "gtest/gtest.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"
#include "tests/scratch_folder.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using namespace std::string_literals;

constexpr std::array kNames = {"t.npy", "t.npz", "t.safetensors"};

auto IsBadFile(std::string_view text) { return IsRefused(Reason::kBadFile, text); }

std::string LittleEndian(uint64_t number, size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

std::string Npy(std::string_view header, std::string_view data = "", char version = 1) {
  return absl::StrCat("\x93NUMPY", std::string{version, 0},
                      LittleEndian(header.size(), version == 1 ? 2 : 4), header, data);
}

std::string Dictionary(std::string_view descr, std::string_view shape) {
  return absl::StrCat("{'descr': ", descr, ", 'fortran_order': False, 'shape': ", shape, "}\n");
}

std::string Safetensors(std::string_view header, std::string_view data = "") {
  return absl::StrCat(LittleEndian(header.size(), 8), header, data);
}

std::string Entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":)", shape,
                      R"(,"data_offsets":)", offsets, "}");
}

class Files : public testing::Test {
 protected:
  absl::StatusOr<Tensor> Read(std::string_view bytes, const std::optional<std::string>& member = {},
                              std::optional<DType> raw_dtype = {}) {
    return ReadTensor(folder.Write("in", bytes), member, {raw_dtype, &allocator});
  }

  std::string Written(std::string_view name, absl::Span<const NamedTensor> tensors) {
    EXPECT_THAT(WriteTensors(folder / name, tensors), IsOk());
    return folder.Read(name);
  }

  const ScratchFolder folder;
  CappedAllocator allocator{1 << 24};
  const Tensor one = NoiseTensor(DType::kInt16, {2, 3});
  const Tensor other = NoiseTensor(DType::kComplex128, {2});
};

TEST_F(Files, KeepEveryDtypeAndShapeWhateverTheyAreCalled) {
  for (const char* name : kNames) {
    for (DType dtype : kAllDTypes) {
      for (const Shape& shape : {Shape{}, {6}, {0, 3}, {2, 3, 4}, Shape(kMaxRank, 1)}) {
        const Tensor tensor = NoiseTensor(dtype, shape);
        EXPECT_EQ(Dump(Read(Written(name, {{"t", tensor}}), {}, dtype)), Dump(tensor));
      }
    }
  }
}

TEST_F(Files, HoldPackedBoolsAsBytes) {
  for (const char* name : kNames) {
    for (int64_t size : {0, 1, 63, 65, 300'001}) {
      const Tensor bools = NoiseTensor(DType::kBool, {size});
      EXPECT_TRUE(Dump(Read(Written(name, {{"t", PackedCopy(bools)}}))) == Dump(bools)) << size;
    }
  }
}

TEST_F(Files, GiveOneMemberOrAllInOrder) {
  for (const char* name : {"t.npz", "T.SAFETENSORS"}) {
    const std::string bytes = Written(name, {{"z/\"é\"", one}, {"a", other}});
    EXPECT_EQ(Dump(Read(bytes, "a")), Dump(other));
    EXPECT_EQ(Dump(Read(bytes, "a.npy")), Dump(other));
    EXPECT_THAT(Read(bytes),
                IsBadFile(R"(in: it holds 2 tensors, so name one after a colon: "z/\"é\"", "a")"));
    EXPECT_THAT(Read(bytes, "b"), IsBadFile(R"(no member "b"; it holds "z/)"));
    const std::vector<NamedTensor> all = ReadTensors(folder / name).value();
    ASSERT_EQ(all.size(), 2);
    EXPECT_EQ(all[0].name, "z/\"é\"");
    EXPECT_EQ(Dump(all[0].tensor), Dump(one));
  }
  EXPECT_THAT(Read(Written("t.npy", {{"a", one}}), "a"), IsBadFile("one tensor, which needs no"));
  EXPECT_EQ(ReadTensors(folder / "t.npy")->front().name, "t");
  EXPECT_THAT(Read(Safetensors("{}")), IsBadFile("it holds no tensors"));

  std::vector<NamedTensor> many(500, {"", one});
  for (size_t i = 0; i < many.size(); ++i) many[i].name = absl::StrCat(i);
  EXPECT_THAT(Read(Written("t.npz", many)), IsBadFile(R"("18", "19" and 480 more)"));
}

TEST_F(Files, SayWhatIsThereInPlaceOfATensor) {
  EXPECT_THAT(ReadTensor(folder / "no\n.npy"), IsBadFile(R"(no\n.npy: cannot open it: No such)"));
  EXPECT_THAT(ReadTensor(folder.path()), IsBadFile("it is a folder"));
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(ReadTensor(folder / "pipe"), IsBadFile("it is a pipe"));
  EXPECT_THAT(Read(""), IsBadFile("the file is empty"));
  EXPECT_THAT(Read("version https://git-lfs"), IsBadFile("starts with \"version https://git-lfs"));
}

TEST_F(Files, PassOnTheAllocatorsRefusal) {
  allocator.most = 4;
  for (const char* name : kNames) {
    EXPECT_THAT(Read(Written(name, {{"t", one}})), IsRefused(Reason::kMemoryLimit, "for 12 bytes"));
  }
}

TEST_F(Files, AreRefusedWhereverTheyAreCut) {
  for (const char* name : kNames) {
    const std::string whole = Written(name, {{"t", one}});
    for (size_t size = 9; size < whole.size(); ++size) {
      EXPECT_THAT(Read(whole.substr(0, size)), IsBadFile("truncated")) << name << " at " << size;
    }
  }
  EXPECT_EQ(allocator.asked, 0);
}

TEST_F(Files, AreReadOrRefusedWhateverByteIsWrong) {
  for (const std::string_view name : kNames) {
    const std::string whole = Written(name, {{"t", other}});
    for (size_t at = 0; at < whole.size(); ++at) {
      for (char flip : {'\x01', '\x08', '\xFF'}) {
        std::string bytes = whole;
        bytes[at] ^= flip;
        const absl::StatusOr<Tensor> tensor = Read(bytes);
        if (!tensor.ok()) EXPECT_THAT(tensor, IsBadFile("/in: ")) << name << " at " << at;
        // Only this format has a checksum.
        if (tensor.ok() && name == "t.npz") EXPECT_EQ(Dump(tensor), Dump(other)) << at;
      }
    }
  }
}

TEST_F(Files, AreNotWrittenUnlessTheyCanBeRead) {
  EXPECT_THAT(WriteTensor(folder / "t.csv", one), IsBadFile("t.csv: its name must end in .npy"));
  EXPECT_THAT(WriteTensor(folder / "no/t.npy", one), IsBadFile("cannot create it: No such file"));
  EXPECT_THAT(WriteTensor(folder / "t.npy", {DType::kInt8, {3}}), IsBadFile("only the shape"));
  EXPECT_THAT(WriteTensors(folder / "t.npz", {}), IsBadFile("no tensor to write"));
  EXPECT_THAT(WriteTensors(folder / "t.npy", {{"a", one}, {"b", one}}), IsBadFile("tensor, not 2"));
  EXPECT_THAT(WriteTensors(folder / "t.npz", {{"a", one}, {"a", one}}), IsBadFile("two members"));
  EXPECT_THAT(WriteTensors(folder / "t.npz", {{"a\0b"s, one}}), IsBadFile("NUL"));
  EXPECT_THAT(WriteTensors(folder / "t.npz", {{"\xFF", one}}), IsBadFile("cannot add it"));
  EXPECT_THAT(WriteTensors(folder / "t.safetensors", {{"\xFF", one}}), IsBadFile("not UTF-8"));
  EXPECT_THAT(WriteTensors(folder / "t.safetensors", {{"__metadata__", one}}),
              IsBadFile("reserves the name"));
  EXPECT_THAT(CheckWritable(folder / "t.npy"), IsOk());
  EXPECT_THAT(CheckWritable(folder / "no/t.npy"), IsBadFile("No such file"));
  EXPECT_THAT(folder.List(), ElementsAre());
  fs::create_directory(folder / "t.npy");
  EXPECT_THAT(CheckWritable(folder / "t.npy"), IsBadFile("cannot replace a folder"));
}

TEST_F(Files, StayAsTheyWereWhenTheDiskFills) {
  for (const char* name : kNames) {
    const std::string before = Written(name, {{"t", one}});
    const absl::Status status = [&] {
      const FileSizeLimit limit(1000);
      return WriteTensor(folder / name, NoiseTensor(DType::kInt8, {100'000}));
    }();
    EXPECT_THAT(status, IsBadFile("File too large"));
    EXPECT_EQ(folder.Read(name), before);
  }
  EXPECT_THAT(folder.List(), testing::ElementsAreArray(kNames));
}

TEST_F(Files, KeepTheirLinksAndPermissionsWhenReplaced) {
  for (const char* name : kNames) {
    const fs::path target = folder.Write(std::string(230, 'x') + name, "old");
    fs::permissions(target, fs::perms{0660});
    fs::create_symlink(target, folder / name);
    EXPECT_THAT(WriteTensor(folder / name, one), IsOk());
    EXPECT_TRUE(fs::is_symlink(folder / name));
    EXPECT_EQ(fs::status(target).permissions(), fs::perms{0660});
    EXPECT_EQ(Dump(ReadTensor(target)), Dump(one));
  }
}

TEST_F(Files, NpyHeadersAreReadAsPythonWouldReadThem) {
  const std::string data = "\1\0\2\0"s;
  const std::string expected = Dump(ParseTensor("[[1, 2]]", DType::kInt16));
  const std::string plain = Dictionary("'<i2'", "(1, 2)");
  EXPECT_EQ(Dump(Read(Npy(plain, data + "another array"))), expected);
  EXPECT_EQ(Dump(Read(Npy(plain + std::string(100'000, ' '), data, 2))), expected);
  EXPECT_EQ(Dump(Read(Npy(plain, data, 3))), expected);
  EXPECT_EQ(Dump(Read(Npy(Dictionary("'=i2'", "(1L, 2L)"), data))), expected);
  EXPECT_EQ(Dump(Read(Npy(R"({"shape":(1,2,),"fortran_order":True,"descr":">i2",})", "\0\1\0\2"s))),
            expected);
}

TEST_F(Files, NpyRawBytesNeedADtype) {
  const std::string raw = Npy(Dictionary("'<V2'", "()"), "\x80\x3F");
  EXPECT_THAT(Read(raw), IsBadFile("--dtype bfloat16"));
  EXPECT_THAT(Read(raw, {}, DType::kFloat32), IsBadFile("raw 2-byte values"));
  EXPECT_EQ(Dump(Read(raw, {}, DType::kBFloat16)), Dump(ParseTensor("1", DType::kBFloat16)));
}

TEST_F(Files, NpyRefusalsNameTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Dictionary("'|O'", "(2,)"), "Python objects"},
      {Dictionary("'<U5'", "(2,)"), "it holds text (dtype \"U5\")"},
      {Dictionary("'<M8[s]'", "(2,)"), "dates"},
      {Dictionary("'<f16'", "(2,)"), "unsupported type (dtype \"f16\")"},
      {Dictionary("[('a', '<i4')]", "(2,)"), "records"},
      {Dictionary("'<f4'", "(1000000,)"), "float32 (1000000,) takes 4000000 bytes, and only 0"},
      {Dictionary("'<f4'", "(-1,)"), "negative size"},
      {Dictionary("'<f4'", "(4294967296, 4294967296)"), "overflows"},
      {Dictionary("'<f4'", "(99999999999999999999,)"), "expected a size below 2^63"},
      {Dictionary("'<f4'", FormatShape(Shape(65, 1))), "more than 64 axes"},
      {"{'descr': '<f4', 'shape': ()}", "header is damaged: expected the key \"fortran_order\""},
      {"{'descr': '<f4", "expected a string"},
      {"", "expected \"{\""},
  };
  for (const auto& [header, text] : cases) EXPECT_THAT(Read(Npy(header)), IsBadFile(text));
  EXPECT_THAT(Read(Npy("{}", "", 4)), IsBadFile("version is 4.0"));
  EXPECT_EQ(allocator.asked, 0);
}

TEST_F(Files, NpzSizesAreCheckedAgainstTheArchive) {
  std::string bytes = Written("t.npz", {{"t", one}});
  const size_t unpacked_size = bytes.find("PK\1\2") + 24;
  bytes.replace(unpacked_size, 4, LittleEndian(1'000'000, 4));
  EXPECT_THAT(Read(bytes),
              IsBadFile("member \"t\": it is damaged: 140 bytes cannot unpack to 1000000"));
  EXPECT_EQ(allocator.asked, 0);
}

TEST_F(Files, SafetensorsMembersMayBeUnalignedOrUnsupported) {
  const std::string bytes = Safetensors(
      absl::StrCat(R"({"__metadata__":{"shape":"x"},)", Entry("odd", "I16", "[]", "[1,3]"), ",",
                   Entry("none", "F32", "[0,3]", "[1,1]"), ",",
                   Entry("tiny", "F8_E8M0", "[1]", R"([0,1],"new":[{"shape":-1}])"), "} "),
      "\0\7\1"s);
  EXPECT_EQ(Dump(Read(bytes, "odd")), Dump(ParseTensor("263", DType::kInt16)));
  EXPECT_EQ(Dump(Read(bytes, "none")), "float32 (0, 3) ");
  EXPECT_THAT(Read(bytes, "tiny"),
              IsBadFile(R"(member "tiny": its dtype "F8_E8M0" is unsupported)"));
}

TEST_F(Files, SafetensorsRefusalsNameTheCause) {
  const std::string good = Entry("x", "I16", "[2]", "[0,4]");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Entry("x", "I16", "[3]", "[0,4]"), "int16 (3,) takes 6 bytes, but its data_offsets span 4"},
      {Entry("x", "I16", "[500]", "[0,1000]"), "its data takes 1000 bytes, and only 4"},
      {Entry("x", "I16", "[1]", "[0,2]"), "2 bytes after its last tensor"},
      {Entry("x", "I16", "[1]", "[2,4]"), "\"x\" starts at byte 2"},
      {good + "," + Entry("y", "I16", "[1]", "[2,4]"), "\"y\" starts at byte 2"},
      {good + "," + Entry("x", "I16", "[0]", "[4,4]"), "two members are called \"x\""},
      {Entry("x", "I16", "[2]", "[4,0]"), "has the data_offsets (4, 0)"},
      {Entry("x", "I16", "[2]", "[]"), "has the data_offsets ()"},
      {Entry("x", "I16", "[-2]", "[0,4]"), "has an invalid \"shape\""},
      {Entry("x", "I16", "[[2]]", "[0,4]"), "has an invalid \"shape\""},
      {Entry("x", "I16", "[2]", "[0,18446744073709551615]"), "has an invalid \"data_offsets\""},
      {Entry("x", "I16", "[4294967296,4294967296]", "[0,4]"), "overflows"},
      {R"("x":{"dtype":"I16"})", "needs a dtype, a shape and data_offsets"},
      {R"("x":[])", "\"x\" is not an object"},
      {R"("__metadata__":{"a":1},)" + good, "has an invalid \"a\""},
      {R"("__metadata__":{"tensift.dtype.x":"complex128"},)" + good, "not pairs of float64"},
      {R"("x":{"y":)" + std::string(100'000, '['), "stops being JSON"},
  };
  for (const auto& [members, text] : cases) {
    EXPECT_THAT(Read(Safetensors("{" + members + "}", "1234")), IsBadFile(text));
  }
  EXPECT_THAT(Read(LittleEndian(~0ULL, 8) + "{}"), IsBadFile("the most is 100000000"));
  EXPECT_EQ(allocator.asked, 0);
}

}  // namespace
}  // namespace tensift
