#include "cache/database.hpp"

#include <sqlite3.h>

#include "base/text.hpp"
#include "kjit/error.hpp"

namespace kjit::cache {
namespace {

constexpr int busy_timeout_ms = 10'000;

void check(sqlite3* connection, int status) {
  if (status == SQLITE_OK) return;
  throw Error(ErrorCode::storage,
              concat(sqlite3_db_filename(connection, "main"), ": ", sqlite3_errmsg(connection)));
}

void check(sqlite3_stmt* statement, int status) { check(sqlite3_db_handle(statement), status); }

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

void Rows::bind(int place, std::int64_t value) {
  check(statement_.get(), sqlite3_bind_int64(statement_.get(), place, value));
}

void Rows::bind(int place, double value) {
  check(statement_.get(), sqlite3_bind_double(statement_.get(), place, value));
}

void Rows::bind(int place, std::string_view text) {
  check(statement_.get(), sqlite3_bind_text64(statement_.get(), place, never_null(text),
                                              text.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Rows::bind(int place, Blob blob) {
  check(statement_.get(), sqlite3_bind_blob64(statement_.get(), place, never_null(blob.bytes),
                                              blob.bytes.size(), SQLITE_TRANSIENT));
}

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(std::string path, const Schema& schema, Access access) : path_(std::move(path)) {
  const int mode = access == Access::read_only ? SQLITE_OPEN_READONLY
                                               : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  const int status =
      sqlite3_open_v2(path_.c_str(), &connection, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (status != SQLITE_OK) {
    throw Error(ErrorCode::storage, concat(path_, ": ", sqlite3_errstr(status)));
  }
  sqlite3_busy_timeout(connection, busy_timeout_ms);

  const std::size_t found = checked_version(schema);
  if (access == Access::read_only) {
    if (found > 0) return;
    throw Error(ErrorCode::storage, concat(path_, " is not ", schema.name));
  }
  // With WAL and NORMAL, a commit survives the death of this process and costs no fsync.
  if (found == 0) run_script("PRAGMA auto_vacuum = INCREMENTAL");
  run_script("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL");
  if (found == schema.migrations.size()) return;
  transaction([&] {
    for (const char* script : schema.migrations.subspan(checked_version(schema)))
      run_script(script);
    run_script(concat("PRAGMA application_id = ", schema.application_id,
                      "; PRAGMA user_version = ", schema.migrations.size()));
  });
}

std::size_t Database::checked_version(const Schema& schema) {
  if (scalar("SELECT count(*) FROM sqlite_schema") == 0) return 0;
  if (scalar("PRAGMA application_id") != schema.application_id) {
    throw Error(ErrorCode::storage, concat(path_, " is not ", schema.name));
  }
  const auto version = static_cast<std::size_t>(scalar("PRAGMA user_version"));
  if (version > schema.migrations.size()) {
    throw Error(ErrorCode::storage,
                concat(path_, " has format ", version, ", from a newer kjit; this one reads up to ",
                       schema.migrations.size()));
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
