# frozen_string_literal: true

require "active_support/core_ext/file/atomic"

module Blobsync
  # The export behind `bin/rails blobsync:export`, which `blobsync audit` reads. It writes every blob on a synced
  # service as JSON Lines, one change a line, in constant memory.
  # Each method returns the number of blobs.
  module Export
    class << self
      # Exports to a file. The write is atomic, so that a failed export leaves no partial file.
      def to_file(path)
        File.atomic_write(path) { |file| write(file) }
      end

      # Exports to standard output. Active Record's log is off meanwhile, because an app that logs to standard output
      # would mix SQL into the export.
      def to_stdout
        logger = ActiveRecord::Base.logger
        ActiveRecord::Base.logger = nil
        write($stdout)
      ensure
        ActiveRecord::Base.logger = logger
      end

      # Exports to an IO. Raises ConfigurationError if no service is synced.
      def write(io)
        if Blobsync.services.names.empty?
          raise ConfigurationError, "there is nothing to export, because no service is synced. Add a GCS service " \
                                    "to config/storage.yml, or name yours in config.blobsync.services."
        end

        Rows.synced.in_batches(of: Rows::BATCH_SIZE).sum do |batch|
          Rows.each_locked(batch.ids).sum { |rows| write_rows(io, rows) }
        end
      end

      private

      def write_rows(io, rows)
        changes = rows.flat_map { |row| Change.puts_for(row) }
        changes.each { |change| io.write(Change.encode(change.except(:force)), "\n") }
        rows.size
      end
    end
  end
end
