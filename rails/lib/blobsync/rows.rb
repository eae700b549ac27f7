# frozen_string_literal: true

module Blobsync
  # Reads blob rows from the database, each with the time of the read. That time becomes a change's changed_at,
  # by which the deployment orders changes.
  #
  # The time is always read while the row is locked, so a later state always has a later time.
  # An unlocked read could give an old state a later time than an update that is about to commit.
  module Rows
    # The columns that a change is built from.
    COLUMNS = %i[service_name key filename content_type metadata].freeze

    # The most rows that are locked at once.
    BATCH_SIZE = 500

    # A blob's columns, and the time at which they were read. +metadata+ is the column's raw text.
    Row = Struct.new(*COLUMNS, :read_at)

    class << self
      # A relation of the blobs on synced services.
      def synced
        ActiveStorage::Blob.unscoped.where(service_name: Blobsync.services.sources)
      end

      # Reads these rows. The caller's transaction must already hold their locks.
      def read(ids, scope = synced)
        return [] if ids.empty? || Blobsync.services.sources.empty?

        database = Database.current
        query = database.latest(scope.where(id: ids)).select(*COLUMNS, Arel.sql(database.clock))
        database.select(query.to_sql).map { |values| decoded(Row.new(*values)) }
      end

      # Locks and reads these rows in batches. Each batch is yielded after its locks are released.
      def each_locked(ids)
        return enum_for(:each_locked, ids) unless block_given?

        ids.each_slice(BATCH_SIZE) do |batch|
          locked, rows = lock_and_read({ id: batch }, wait: false)
          yield rows
          # Waiting for one row while holding others could deadlock one of the app's transactions.
          (batch - locked).each { |id| yield lock_and_read({ id: }, wait: true).last }
        end
      end

      # Locks and reads the rows with these keys. It skips any that another transaction has locked.
      def available(keys)
        keys.each_slice(BATCH_SIZE).flat_map { |batch| lock_and_read({ key: batch }, wait: false).last }
      end

      # Locks and reads the row with this key, whatever service it is on. It waits for the lock, and returns nil if
      # there is no such row.
      def find(key)
        lock_and_read({ key: }, wait: true, scope: ActiveStorage::Blob.unscoped).last.first
      end

      private

      # Decodes the columns that an app may store encrypted.
      def decoded(row)
        %w[key filename content_type].each do |column|
          row[column] = ActiveStorage::Blob.type_for_attribute(column).deserialize(row[column])
        end
        row
      end

      # Returns the ids that it locked, and those of their rows that are in +scope+.
      def lock_and_read(condition, wait:, scope: synced)
        blobs = ActiveStorage::Blob
        blobs.transaction do
          locked = blobs.uncached { Database.current.lock(blobs.unscoped.where(condition), wait:) }
          [locked, read(locked, scope)]
        end
      end
    end
  end
end
