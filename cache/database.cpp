#include "cache/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/file_system.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace kjit::cache {
namespace {

constexpr int busy_timeout_ms = 10'000;

// By default, closing a connection copies the write-ahead log into the database file. That must not
// happen to a file that is damaged, or that kjit does not understand.
void skip_checkpoint_on_close(sqlite3* connection, bool skip) {
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, static_cast<int>(skip), nullptr);
}

std::string likely_cause(sqlite3* connection, const std::string& path) {
  if (::eaccess(path.c_str(), R_OK) != 0 && errno == EACCES)
    return "this user may not even read it, so nothing in it is used";
  const FileSystem disk = FileSystem::at(path);
  if (!disk.writable) return "its folder is read-only";
  if (disk.free_bytes == 0) return "the disk is full";
  return std::generic_category().message(sqlite3_system_errno(connection));
}

[[noreturn]] void fail(sqlite3* connection, const std::string& path, int status) {
  std::string message = fmt::format("{}: {}", path, sqlite3_errmsg(connection));
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
    skip_checkpoint_on_close(connection, true);
    throw DamagedDatabase(message);
  }
  // SQLite's messages for these two errors give no cause, and its errno may be from a later call.
  const bool lacks_cause = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
  if (lacks_cause) message += fmt::format(" ({})", likely_cause(connection, path));
  if (lacks_cause || status == SQLITE_FULL || status == SQLITE_READONLY)
    throw UnwritableDatabase(message);
  throw Error(ErrorCode::storage, message);
}

void check(sqlite3* connection, int status) {
  if (status != SQLITE_OK) fail(connection, sqlite3_db_filename(connection, "main"), status);
}

void check(sqlite3_stmt* statement, int status) { check(sqlite3_db_handle(statement), status); }

// Reading a WAL database normally writes files beside it. If it has none, and nobody can make them,
// then nobody can change it. If it has them, SQLite can keep its index of the log in memory.
std::string read_only_uri(const std::string& path) {
  const bool is_immutable = !FileSystem::at(path).writable && !is_file(path + "-wal");
  return fmt::format(
      "file:{}{}", replace_all(replace_all(replace_all(path, "%", "%25"), "?", "%3f"), "#", "%23"),
      is_immutable             ? "?immutable=1"
      : is_file(path + "-shm") ? "?readonly_shm=1"
                               : "");
}

// SQLite binds a null pointer as NULL, whatever the size.
const char* never_null(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) check(statement_.get(), status);
  return status == SQLITE_ROW;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

double Rows::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string_view Rows::view(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Fingerprint Rows::fingerprint(int column) const {
  return Fingerprint::from_bytes(view(column)).value_or(Fingerprint());
}

void Rows::bind(int index, std::int64_t value) {
  check(statement_.get(), sqlite3_bind_int64(statement_.get(), index, value));
}

void Rows::bind(int index, double value) {
  check(statement_.get(), sqlite3_bind_double(statement_.get(), index, value));
}

void Rows::bind(int index, std::string_view text) {
  check(statement_.get(), sqlite3_bind_text64(statement_.get(), index, never_null(text),
                                              text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::bind(int index, Blob blob) {
  check(statement_.get(), sqlite3_bind_blob64(statement_.get(), index, never_null(blob.bytes),
                                              blob.bytes.size(), SQLITE_TRANSIENT));
}

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(std::string path, const Schema& schema, Access access) : path_(std::move(path)) {
  sqlite3* connection = nullptr;
  const int status =
      access == Access::read_only
          ? sqlite3_open_v2(read_only_uri(path_).c_str(), &connection,
                            SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, nullptr)
          : sqlite3_open_v2(path_.c_str(), &connection,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                            nullptr);
  connection_.reset(connection);
  if (status != SQLITE_OK) fail(connection, path_, status);
  sqlite3_busy_timeout(connection, busy_timeout_ms);
  skip_checkpoint_on_close(connection, true);

  const std::size_t found = checked_version(schema);
  if (access == Access::read_only) {
    if (found > 0) return;
    throw Error(ErrorCode::storage, fmt::format("{} is not {}", path_, schema.name));
  }
  skip_checkpoint_on_close(connection, false);
  // Debian's SQLite would write zeros over all that is deleted, which takes as much room in the
  // log.
  run_script("PRAGMA secure_delete = FAST");
  if (found == 0) run_script("PRAGMA auto_vacuum = INCREMENTAL");
  choose_journal(found == 0);
  if (found == schema.migrations.size()) return;
  transaction([&] {
    for (const char* script : schema.migrations.subspan(checked_version(schema)))
      run_script(script);
    run_script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                           schema.application_id, schema.migrations.size()));
  });
}

// WAL mode needs shared memory, so it is unsafe on a networked disk. Only a new file is put into
// WAL mode: an existing one may be in use over the network, even though it looks local to the host
// that exports it.
void Database::choose_journal(bool is_new) {
  const bool networked = FileSystem::at(path_).networked;
  if (networked || is_new)
    run_script(networked ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL");
  if (scalar("SELECT journal_mode = 'wal' FROM pragma_journal_mode") == 0) return;
  if (networked)
    throw Error(ErrorCode::storage, path_ + " is on a networked disk, and cannot leave WAL mode");
  // With WAL and NORMAL, a commit survives a crash of this process and costs no fsync.
  run_script("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216");
}

// Removing a row or moving a page changes a few pages, and each is logged whole.
std::uint64_t Database::changes_that_fit() const {
  constexpr std::uint64_t bytes_per_change = 64 << 10;
  return std::clamp<std::uint64_t>(FileSystem::at(path_).free_bytes / bytes_per_change, 1, 1 << 20);
}

void Database::remove_rows(const std::function<bool()>& remove_row) {
  release_free_space();
  for (bool has_more = true; has_more;) {
    transaction([&] {
      for (std::uint64_t left = changes_that_fit(); has_more && left > 0; --left)
        has_more = remove_row();
    });
    release_free_space();
  }
}

// A checkpoint that fails for lack of room may succeed once more rows are gone.
void Database::release_free_space() {
  for (std::int64_t before = INT64_MAX;;) {
    sqlite3_wal_checkpoint_v2(connection_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                              nullptr);
    const std::int64_t free_pages = scalar("PRAGMA freelist_count");
    if (free_pages == 0 || free_pages >= before) return;
    before = free_pages;
    run_script(fmt::format("PRAGMA incremental_vacuum({})", changes_that_fit()));
  }
}

void Database::check_integrity() {
  Rows rows = query("PRAGMA integrity_check(1)");
  if (!rows.next() || rows.view(0) == "ok") return;
  skip_checkpoint_on_close(connection_.get(), true);
  throw DamagedDatabase(fmt::format("{}: {}", path_, replace_all(rows.view(0), "\n", " ")));
}

std::size_t Database::checked_version(const Schema& schema) {
  if (scalar("SELECT count(*) FROM sqlite_schema") == 0) return 0;
  if (scalar("PRAGMA application_id") != schema.application_id) {
    throw Error(ErrorCode::storage, fmt::format("{} is not {}", path_, schema.name));
  }
  const auto version = static_cast<std::size_t>(scalar("PRAGMA user_version"));
  if (version > schema.migrations.size()) {
    throw Error(ErrorCode::storage,
                fmt::format("{} has format {}, from a newer kjit; this one reads up to {}", path_,
                            version, schema.migrations.size()));
  }
  return version;
}

sqlite3_stmt* Database::prepare(const char* sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    check(connection_.get(), sqlite3_prepare_v3(connection_.get(), sql, -1,
                                                SQLITE_PREPARE_PERSISTENT, &prepared, nullptr));
    statement.reset(prepared);
  }
  return statement.get();
}

std::int64_t Database::changes() const { return sqlite3_changes64(connection_.get()); }

void Database::run_script(const std::string& sql) {
  check(connection_.get(), sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::roll_back() noexcept {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace kjit::cache
