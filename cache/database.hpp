#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "cache/fingerprint.hpp"
#include "kjit/error.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace kjit::cache {

// The file is no sound SQLite database any more.
class DamagedDatabase : public Error {
 public:
  explicit DamagedDatabase(const std::string& message) : Error(ErrorCode::storage, message) {}
};

// Bytes, where a plain string would be bound as text.
struct Blob {
  std::string_view bytes;
};

// The rows of one statement.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}

  bool next();

  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string_view view(int column) const;  // until the next row
  std::string text(int column) const { return std::string(view(column)); }
  Fingerprint fingerprint(int column) const;  // all zeros where the column holds none

 private:
  friend class Database;

  void bind(int place, std::int64_t value);
  void bind(int place, double value);
  void bind(int place, std::string_view text);
  void bind(int place, Blob blob);
  void bind(int place, const Fingerprint& value) { bind(place, Blob{value.bytes()}); }
  void bind(int place, std::integral auto value) { bind(place, static_cast<std::int64_t>(value)); }

  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };
  std::unique_ptr<sqlite3_stmt, Reset> statement_;
};

// What a database holds. Version N is what the first N scripts make, so a released script is
// never edited: a change is a new one at the end.
struct Schema {
  std::string_view name;
  std::int32_t application_id;
  std::span<const char* const> migrations;
};

// A SQLite connection, for one thread at a time.
class Database {
 public:
  enum class Access { read_write, read_only };

  // Brings an older file up to date. One that is newer, or not of this schema, is left untouched.
  Database(std::string path, const Schema& schema, Access access = Access::read_write);

  // `sql` is a literal, and is prepared once. Values are only ever bound.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepare(sql));
    [[maybe_unused]] int place = 0;
    (rows.bind(++place, values), ...);
    return rows;
  }

  // Returns the number of rows that it changed.
  template <class... Values>
  std::int64_t execute(const char* sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) {
    }
    return changes();
  }

  template <class... Values>
  std::int64_t scalar(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  template <class Work>
  void transaction(Work work) {
    execute("BEGIN IMMEDIATE");
    try {
      work();
      execute("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

  // Reads the whole file. Throws DamagedDatabase.
  void check_integrity();

  const std::string& path() const { return path_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepare(const char* sql);
  std::int64_t changes() const;
  void run_script(const std::string& sql);
  void choose_journal(bool is_new);
  void roll_back() noexcept;
  std::size_t checked_version(const Schema& schema);

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace kjit::cache
