# frozen_string_literal: true

module Blobsync
  # Has Rails write an object's metadata to GCS, as it does without the gem, when the deployment has not accepted
  # the change. Otherwise the object would keep its uploader's headers, and be less safe than with plain Rails.
  module Fallback
    class << self
      # Writes the metadata of each change's object, and never raises.
      # It skips deletes and bulk work, for which plain Rails would not have written any.
      def write(changes)
        changes.each { |change| write_one(change) unless change[:op] == "delete" || change[:priority] == "bulk" }
      end

      private

      # Writes the current row, since the change may be out of date by now.
      def write_one(change)
        blob = ActiveStorage::Blob.uncached { ActiveStorage::Blob.unscoped.find_by(key: change[:key]) }
        return unless blob

        blob.services.fetch(change[:service_name]).update_metadata(blob.key, **blob.send(:service_metadata))
        Report.warning([change], "the deployment has not accepted this change, so Rails wrote the metadata to GCS " \
                                 "itself. For the cause and what to do, see the earlier [blobsync] log lines")
      rescue StandardError => e
        Report.warning([change], failure_message(e))
      end

      # The log line for a failed write. It leaves out Google's message, which can quote a custom metadata value.
      def failure_message(error)
        "the deployment has not accepted this change, and Rails's own write to GCS raised #{error.class}. " \
          "The object keeps its old headers. Fix the cause that the earlier [blobsync] log lines give. " \
          "Then call Blobsync.sync on the blob, unless Blobsync::DeliveryJob is still retrying it"
      end
    end
  end
end
