#include "base/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/fd.hpp"
#include "base/file_kind.hpp"
#include "base/file_system.hpp"
#include "base/reject.hpp"
#include "base/stamp.hpp"
#include "base/write_in_pieces.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

TEST(Paths, ResolvingDropsDotsAndDoubledSlashesButKeepsParents) {
  EXPECT_EQ(resolve_path("/a/b", "./c//../d/"), "/a/b/c/../d");
  EXPECT_EQ(resolve_path("/a", "/b"), "/b");
  EXPECT_EQ(resolve_path("/", "."), "/");
}

TEST(Paths, TheRootAndABareNameHaveParents) {
  EXPECT_EQ(parent_path("/a/b"), "/a");
  EXPECT_EQ(parent_path("/a"), "/");
  EXPECT_EQ(parent_path("/"), "/");
  EXPECT_EQ(parent_path("a"), ".");
  EXPECT_EQ(file_name("a"), "a");
}

using FilesOnDisk = Sandbox;

TEST_F(FilesOnDisk, AFileIsReadUpToItsLimitAndAnEndlessOneIsRefused) {
  EXPECT_EQ(read_file(write("a", std::string("x\0y", 3)), 3), std::string("x\0y", 3));
  EXPECT_STREQ(error_of([] { read_file("a", 2); }).what(), "a is over the limit of 2 B");
  EXPECT_THAT(error_of([] { read_file("/dev/zero", 1024); }).what(), HasSubstr("over the limit"));
}

TEST_F(FilesOnDisk, AFailedReadNamesThePathAndTheCause) {
  EXPECT_STREQ(error_of([] { read_file("absent"); }).what(),
               "cannot read absent: No such file or directory");
  EXPECT_STREQ(error_of([] { read_file("."); }).what(), "cannot read .: Is a directory");
}

TEST_F(FilesOnDisk, AFailedWriteLeavesTheOldContentsAndNoOtherFile) {
  const std::string file = write("folder/a", "old");
  const auto half = [](const WritePiece& piece) {
    piece("new");
    reject("no more");
  };
  EXPECT_EQ(error_of([&] { write_in_pieces(file, half); }).what(), file + ": no more");
  EXPECT_EQ(read_file(file), "old");
  EXPECT_THAT(list_directory(path("folder")), ElementsAre(file));
}

TEST_F(FilesOnDisk, AReplacedFileKeepsItsPermissions) {
  using std::filesystem::perms;
  for (const perms mode : {perms{0600}, perms{0664}}) {
    std::filesystem::permissions(write("a", "old"), mode);
    write_file("a", "new");
    EXPECT_EQ(std::filesystem::status("a").permissions(), mode);
  }
}

TEST_F(FilesOnDisk, AnOutputDoesNotReplaceAUsersFileThatResemblesIt) {
  const auto expect_kept = [](FileKind kind, const std::string& file) {
    const std::string before = read_file(file);
    EXPECT_THAT(error_of([&] { save_file(file, kind, "new"); }).what(), HasSubstr("would replace"))
        << file;
    EXPECT_TRUE(read_file(file) == before);
  };
  for (const auto& [name, text] :
       {std::pair{"sweep", "[buffers]"},
        {"t1.json", R"({"ConfigurationSpace": {"TuningParameters": []}})"},
        {"model.safetensors.index.json", R"({"weight_map": {"w": "1.safetensors"}})"},
        {"config.json", R"({"format": 1, "schema_version": 2})"},
        {"table.inc", "{0.5f, 1.5f},"}}) {
    expect_kept(FileKind::json, write(name, text));
    expect_kept(FileKind::t4, name);
  }
  std::filesystem::create_symlink(write("a.py", "# [[kernel]]"), "link.toml");
  expect_kept(FileKind::sweep_file, "link.toml");
  expect_kept(FileKind::sweep_file, write("pyproject.toml", "[project]"));
  expect_kept(FileKind::csv, write("mine.csv", "problem,answer\n"));
  expect_kept(FileKind::binary, write("program", read_file(built_file("kjit"))));
}

TEST_F(FilesOnDisk, WritingGoesThroughALinkAndIntoAPipe) {
  std::filesystem::create_symlink(write("target", "old"), "link");
  write_file("link", "new");
  EXPECT_EQ(read_file("target"), "new");

  ASSERT_EQ(::mkfifo("pipe", 0600), 0);
  const Fd reader(::open("pipe", O_RDONLY | O_NONBLOCK));
  write_file("pipe", "piped");
  EXPECT_EQ(read_all(reader), "piped");
}

TEST_F(FilesOnDisk, AnOutputMayNotBeAnInputUnderAnotherName) {
  std::filesystem::create_hard_link(write("input", ""), "alias");
  EXPECT_THAT(error_of([] {
                require_apart("alias", {"absent", "input"});
              }).what(),
              HasSubstr("would replace input"));
  EXPECT_NO_THROW(require_apart(write("other", ""), {"input"}));
}

TEST_F(FilesOnDisk, NewFoldersArePrivateAndAFileInTheWayIsNamed) {
  make_directories("a/b");
  EXPECT_EQ(std::filesystem::status("a").permissions(), std::filesystem::perms::owner_all);
  write("a/b/file", "");
  EXPECT_THAT(error_of([] { make_directories("a/b/file/c"); }).what(),
              HasSubstr("cannot create the folder a/b/file:"));
}

TEST_F(FilesOnDisk, AFolderThatIsNotThereYetIsOnItsAncestorsFileSystem) {
  EXPECT_TRUE(FileSystem::at(path("not/there/yet")).writable);
}

TEST_F(FilesOnDisk, AStampTellsKindsOfPathApart) {
  EXPECT_EQ(Stamp::of(write("a", "")).kind, PathKind::file);
  EXPECT_EQ(Stamp::of(".").kind, PathKind::directory);
  EXPECT_EQ(Stamp::of("a/b").kind, PathKind::missing);
  EXPECT_EQ(Stamp::of("/dev/null").kind, PathKind::unreadable);
}

TEST_F(FilesOnDisk, AReplacedFileWithTheSameSizeAndMtimeGetsANewStamp) {
  const Stamp before = Stamp::of(write("a", "1"));
  const auto modified = std::filesystem::last_write_time("a");
  EXPECT_EQ(Stamp::of("a"), before);
  write_file("a", "2");
  std::filesystem::last_write_time("a", modified);
  EXPECT_NE(Stamp::of("a"), before);
}

TEST(Descriptors, AMemoryFileIsReadFromItsStartByDescriptorAndByPath) {
  const Fd file = memory_file("data");
  EXPECT_EQ(read_all(file), "data");
  EXPECT_EQ(read_file(file.proc_path()), "data");
}

}  // namespace
}  // namespace kjit::test
