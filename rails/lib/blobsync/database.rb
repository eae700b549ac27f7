# frozen_string_literal: true

module Blobsync
  # The SQL that differs between databases: how to read the clock, and how to lock rows. Each has a subclass.
  class Database
    # The subclass's instance for the database that holds the blobs. Raises if that database is not supported.
    def self.current
      case (adapter = ActiveStorage::Blob.connection_db_config.adapter.to_s)
      when /postg/ then PostgreSQL.new
      when /mysql|trilogy/ then MySQL.new
      when /sqlite/ then SQLite.new
      else raise ConfigurationError, "blobsync supports PostgreSQL, MySQL and SQLite, not the #{adapter} adapter. " \
                                     "Unset BLOBSYNC_URL to run without it."
      end
    end

    # The database's current time, in RFC 3339.
    def now
      select("SELECT #{clock}").first.first
    end

    # Runs a query and returns its rows. It bypasses the query cache, which would repeat an earlier clock reading.
    def select(sql)
      ActiveStorage::Blob.connection_pool.with_connection do |connection|
        connection.uncached { connection.select_rows(sql, "Blobsync") }
      end
    end

    # Adjusts a query so that it returns the latest version of rows that this transaction has locked.
    def latest(scope)
      scope
    end

    # PostgreSQL and PostGIS.
    class PostgreSQL < Database
      # SQL for the current time. now() would give the transaction's start, and a transaction can start first but
      # write last.
      def clock
        %(to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'))
      end

      # Locks the rows and returns their ids. Unless +wait+ is true, it skips rows that are locked elsewhere.
      # FOR UPDATE would also block inserts of attachments, and so could cause deadlocks.
      def lock(scope, wait:)
        scope.lock(wait ? "FOR SHARE" : "FOR SHARE SKIP LOCKED").ids
      end
    end

    # MySQL and MariaDB.
    class MySQL < Database
      # SQL for the current time. It gives the statement's start, so the lock must be taken in an earlier statement.
      def clock
        "DATE_FORMAT(UTC_TIMESTAMP(6), '%Y-%m-%dT%H:%i:%s.%fZ')"
      end

      # Makes the query a locking read. Under REPEATABLE READ, a plain SELECT can see an old snapshot of a row that
      # this transaction locked but did not alter.
      def latest(scope)
        scope.lock
      end

      # Locks the rows and returns their ids. Unless +wait+ is true, it skips rows that are locked elsewhere.
      def lock(scope, wait:)
        scope.lock(wait ? "FOR UPDATE" : "FOR UPDATE SKIP LOCKED").ids
      end
    end

    # SQLite, which has one write lock for the whole database.
    class SQLite < Database
      # The current time as an SQL literal, from Ruby's clock. SQLite's own has only milliseconds, so two updates
      # could get the same time.
      def clock
        "'#{Time.at(0, Process.clock_gettime(Process::CLOCK_REALTIME, :microsecond)).utc.iso8601(6)}'"
      end

      # Takes the write lock, always waiting for it, and returns the rows' ids.
      # Any write takes that lock, even one that matches no row.
      def lock(scope, **)
        ActiveStorage::Blob.unscoped.where(id: nil).update_all("id = id")
        scope.ids
      end
    end
  end
end
