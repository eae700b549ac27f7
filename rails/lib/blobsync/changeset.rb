# frozen_string_literal: true

require "set"

module Blobsync
  # Collects what one committed transaction did to blobs, and sends one change for each blob.
  class Changeset
    # A blob's final row, and every custom key that the transaction dropped from it.
    Put = Struct.new(:row, :dropped, :priority) do
      # The put for each synced service that holds the blob.
      def changes
        Change.puts_for(row, dropped:).map { |change| priority ? change.merge(priority:) : change }
      end
    end

    # The deletes for a blob that was destroyed.
    Delete = Struct.new(:changes)
    private_constant :Put, :Delete

    def initialize
      # Both identify a blob by [service_name, key].
      @writes = {}
      @uploads = Set.new
    end

    # Adds a row that was written. It replaces any earlier change to the same blob, but keeps the keys that the
    # earlier one dropped, and never lowers its priority to bulk.
    def put(row, dropped: [], priority: nil)
      blob = [row.service_name, row.key]
      if (earlier = @writes[blob]).is_a?(Put)
        dropped |= earlier.dropped
        priority = earlier.priority if priority == "bulk"
      end
      @writes[blob] = Put.new(row, dropped, priority)
    end

    # Adds a blob that was destroyed.
    def delete(service_name, key, changed_at)
      @writes[[service_name, key]] = Delete.new(Change.deletes_for(service_name, key, changed_at))
    end

    # Adds a blob whose object may be new although its row was not written, such as one that was just attached.
    #
    # The row is read after the commit. Locking it any earlier could deadlock two transactions that attach one blob.
    def upload(service_name, key)
      @uploads << [service_name, key]
    end

    # Sends the changes, and queues an UploadJob for each upload whose row it could not read. Never raises.
    def deliver
      unread = @uploads.to_a - @writes.keys
      read(unread).each { |row| put(row) }
      Blobsync.delivery.deliver(@writes.values.flat_map(&:changes))
      (unread - @writes.keys).each { |service_name, key| UploadJob.report(service_name, key) }
    end

    private

    # Reads the rows of these uploads. It skips a row that is locked or unreadable, so that the request neither waits
    # nor fails. It also skips one whose service_name differs from the upload's. UploadJob reports those.
    def read(uploads)
      Rows.available(uploads.map(&:last)).select { |row| @uploads.include?([row.service_name, row.key]) }
    rescue StandardError
      []
    end
  end
end
