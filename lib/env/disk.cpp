#include "env/disk.h"

namespace mq::env {

Result<std::uint64_t> Disk::get_file_size(const Path& path) { return MQ_TRY(open(path, OpenMode::read))->size(); }

Result<std::string> Disk::read_file(const Path& path) {
  const auto file = MQ_TRY(open(path, OpenMode::read));
  std::string contents(MQ_TRY(file->size()), '\0');
  contents.resize(MQ_TRY(file->read(0, contents)));
  return contents;
}

Result<> Disk::replace_file(const Path& path, std::string_view contents) {
  const Path temporary_path = path + ".tmp";
  const auto file = MQ_TRY(open(temporary_path, OpenMode::replace));
  MQ_TRY(file->write(0, contents));
  MQ_TRY(file->sync());
  MQ_TRY(rename(temporary_path, path));
  return sync_directory(get_parent_path(path));
}

Path get_parent_path(const Path& path) {
  const std::size_t slash_index = path.rfind('/');
  return slash_index == Path::npos ? "." : path.substr(0, std::max<std::size_t>(slash_index, 1));
}

}  // namespace mq::env
