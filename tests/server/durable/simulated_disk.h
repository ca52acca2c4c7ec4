// A disk under the real code, SQLite included. This program defines the C library's calls that
// write and sync. Outside a watched folder they are the plain ones, except that a sync takes no
// time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace tensift {

// A folder's files, by name.
using Image = std::map<std::string, std::string>;

Image ReadImage(const std::filesystem::path& folder);
void WriteImage(const Image& image, const std::filesystem::path& folder);

// What had been synced at one instant, and what had only been written.
class Moment {
 public:
  // What a power cut leaves, if each unsynced sector and each unsynced change to the list of names
  // has reached the disk with the given chance, whatever became of the others.
  Image AfterPowerCut(double sector_chance, double name_chance, unsigned seed) const;

  struct Bytes {
    size_t size = 0;
    std::shared_ptr<const std::string> start = std::make_shared<std::string>();  // Zeros follow.
  };
  struct File {
    Bytes synced;
    Bytes written;
  };
  using Names = std::map<std::string, uint64_t>;  // Inodes. In a change, zero removes the name.

  std::map<uint64_t, File> files;
  Names synced_names;
  std::vector<Names> changes;
};

// Watches one folder while it lives. All that the folder holds at first counts as synced.
class SimulatedDisk {
 public:
  // Gets the name of the file that is about to be synced, or "." for the folder. It returns an
  // errno value, or kSkip to report a sync that did not happen, and may block.
  using BeforeSync = std::function<int(const std::string& name)>;
  static constexpr int kSkip = -1;

  explicit SimulatedDisk(const std::filesystem::path& folder);
  SimulatedDisk(const SimulatedDisk&) = delete;
  ~SimulatedDisk();

  void set_before_sync(BeforeSync before_sync);
  // The files can then grow by only so many more bytes than they free.
  void set_room(int64_t bytes);

  // `take` is called now, and after each write, sync, renaming and removal.
  void ForEachMoment(std::function<void(const Moment&)> take);
  // Calls it once more.
  void Mark();
};

}  // namespace tensift
