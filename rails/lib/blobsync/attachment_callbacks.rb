# frozen_string_literal: true

module Blobsync
  # Included in ActiveStorage::Attachment: reports each blob that is attached.
  # BlobCallbacks would miss a blob that is already identified and analyzed, since attaching does not update it.
  module AttachmentCallbacks
    extend ActiveSupport::Concern

    included { after_create :blobsync_create }

    private

    def blobsync_create
      return unless blob && Blobsync.services.synced?(blob.service_name)

      count_before = blob.blobsync_report_count
      AfterCommit.record do |changeset|
        # Skip the blob if an update has reported it since. Rails analyzes some types straight after the commit.
        changeset.upload(blob.service_name, blob.key) if blob.blobsync_report_count == count_before
      end
    end
  end
end
