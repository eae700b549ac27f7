# frozen_string_literal: true

module Blobsync
  # Prepended to ActiveStorage::Blob: reports updates, destroys and direct uploads, and stops Rails's own
  # metadata write.
  module BlobCallbacks
    # The callbacks in which Rails writes metadata. Rails 6.1 to 8.1 have the first, and later versions the second.
    RAILS_CALLBACKS = %i[update_service_metadata sync_metadata_later].freeze

    # The columns that decide an object's metadata. An update of any other column is not reported.
    REPORTED_COLUMNS = %w[content_type filename metadata].freeze

    # Adds the gem's callbacks to the class, and skips Rails's own for blobs on a synced service.
    def self.install(blob_class)
      return if blob_class.include?(self)

      if RAILS_CALLBACKS.none? { |name| blob_class.private_method_defined?(name) || blob_class.method_defined?(name) }
        raise ConfigurationError, "blobsync #{VERSION} cannot stop Rails #{Rails.version} from writing to GCS: " \
                                  "ActiveStorage::Blob has neither #{RAILS_CALLBACKS.join(" nor ")}. " \
                                  "Upgrade the blobsync gem, or unset BLOBSYNC_URL."
      end

      blob_class.prepend(self)
      RAILS_CALLBACKS.each { |name| blob_class.skip_callback :commit, :after, name, if: :blobsync?, raise: false }
      blob_class.around_update :blobsync_update, if: :blobsync?
      blob_class.after_destroy :blobsync_destroy, if: :blobsync?, unless: :new_record?
    end

    # Returns Rails's URL for a direct upload, and queues an UploadJob to report the blob once the URL has expired.
    # The job waits because, until then, anyone with the URL can upload again with any headers.
    def service_url_for_direct_upload(**options)
      lifetime = options[:expires_in] || ActiveStorage.service_urls_expire_in
      super.tap { UploadJob.report(service_name, key, wait: UploadJob::GRACE_PERIOD + lifetime) if blobsync? }
    end

    # How many committed updates this instance has reported. AttachmentCallbacks uses it to avoid a second report.
    def blobsync_report_count # :nodoc:
      @blobsync_report_count || 0
    end

    private

    # Overrides Rails's callbacks to report the blob instead. Some apps call them directly, to correct an object.
    RAILS_CALLBACKS.each do |name|
      define_method(name) do
        blobsync? ? AfterCommit.record { |changeset| changeset.upload(service_name, key) } : super()
      end
    end

    def blobsync?
      Blobsync.services.synced?(service_name)
    end

    # Reports an update. It is an around_update because the app's own after_update could save or reload the blob,
    # which would erase saved_changes.
    def blobsync_update
      return if yield == false # A callback halted the save.
      return if REPORTED_COLUMNS.none? { |column| saved_change_to_attribute?(column) }

      dropped = Change.custom_keys(saved_change_to_metadata&.first)
      # Send the row, because the model may be stale. The UPDATE has already locked it.
      Rows.read([id]).each { |row| blobsync_put(row, dropped) }
    end

    def blobsync_put(row, dropped)
      AfterCommit.record do |changeset|
        changeset.put(row, dropped:)
        @blobsync_report_count = blobsync_report_count + 1
      end
    end

    def blobsync_destroy
      now = Database.current.now
      AfterCommit.record { |changeset| changeset.delete(service_name, key, now) }
    end
  end
end
